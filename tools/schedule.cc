#include "tools/schedule.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <ostream>
#include <vector>

#include "absl/strings/str_format.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/engine/call_budget.h"
#include "interceptor/src/engine/decision.h"
#include "interceptor/src/options/channel_rules.h"

namespace grpc_retry::internal {
namespace {

constexpr int kDelaysComputed = 100'000;
constexpr size_t kRowsShown = 30;
constexpr int kBarWidth = 40;

// The luckiest or unluckiest random source there can be.
struct SameBits {
  using result_type = uint64_t;
  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() {
    return std::numeric_limits<uint64_t>::max();
  }
  uint64_t operator()() const { return bits; }
  uint64_t bits;
};

// Whether any failure that the server sends no delay with is retryable.
bool RetriesSomething(const Rule& rule) {
  bool any = rule.attempt_timeout != absl::InfiniteDuration();
  for (int code = grpc::CANCELLED; code <= grpc::UNAUTHENTICATED; ++code) {
    any |= rule.codes.Contains(static_cast<grpc::StatusCode>(code));
  }
  return any;
}

// A call whose every attempt fails at once, in a way that its rule retries.
class FailingCall {
 public:
  FailingCall(const Settings& settings, const std::string& method,
              uint64_t bits)
      : random_{bits},
        rules_(RuleSource(std::make_shared<Settings>(settings)).Current()),
        rule_(*rules_->settings->FindRule(method)),
        facts_{now_ + rule_.timeout},
        budget_(rules_->account.get(), now_) {
    if (rule_.at_most_once) facts_.repeatability = Repeatability::kAtMostOnce;
  }

  NextStep Fail() {
    AttemptOutcome outcome{Cause::kUnavailable};
    outcome.retryable = RetriesSomething(rule_);
    outcome.error = absl::UnavailableError("failed");
    ++counters_.tries;
    ObserveFailure(rule_.policy, outcome);
    budget_.RecordFailure(outcome, now_);
    const NextStep next =
        Decide(outcome, facts_, counters_, rule_.policy, now_, random_);
    if (next.stop || budget_.TryPayForRetry(now_)) return next;
    return DecideBlocked(Obstacle::kNoBudget, next, facts_, counters_,
                         rule_.policy, now_, random_);
  }
  void Wait(absl::Duration delay) { now_ = now_ + delay; }
  absl::Duration time_limit() const { return counters_.time_limit; }

 private:
  SameBits random_;
  Instant now_;
  const std::shared_ptr<const ChannelRules> rules_;
  const Rule& rule_;
  CallFacts facts_;
  RetryCounters counters_{now_};
  CallBudget budget_;
};

// Delays in a row that have the same range.
struct Row {
  int first;  // The attempt that it comes before.
  int last;
  absl::Duration shortest;
  absl::Duration longest;
};

struct Schedule {
  std::vector<Row> rows;
  absl::Duration worst_total;
  absl::Duration time_limit;
  std::optional<StopReason> end;  // Empty if it goes on past what is computed.
};

// The lucky call makes the most attempts. The unlucky one only tells how long
// each delay can be, so its clock stands still and it has no budget.
Schedule Compute(Settings settings, const std::string& method) {
  FailingCall lucky(settings, method, SameBits::min());
  settings.budget.reset();
  FailingCall unlucky(settings, method, SameBits::max());

  Schedule schedule;
  schedule.time_limit = settings.FindRule(method)->timeout;
  for (int made = 1; made <= kDelaysComputed; ++made) {
    const NextStep shortest = lucky.Fail();
    schedule.end = shortest.stop;
    if (schedule.end) break;
    lucky.Wait(shortest.delay);
    schedule.time_limit = std::min(schedule.time_limit, lucky.time_limit());
    const NextStep longest = unlucky.Fail();
    const Row row{made + 1, made + 1, shortest.delay,
                  longest.stop ? schedule.time_limit : longest.delay};
    schedule.worst_total += row.longest;
    if (!schedule.rows.empty() &&
        schedule.rows.back().shortest == row.shortest &&
        schedule.rows.back().longest == row.longest) {
      ++schedule.rows.back().last;
    } else {
      schedule.rows.push_back(row);
    }
  }
  return schedule;
}

std::string Bar(const Row& row, absl::Duration scale) {
  const auto column = [&](absl::Duration delay) {
    if (delay == absl::ZeroDuration()) return size_t{0};
    return static_cast<size_t>(
        std::lround(absl::FDivDuration(delay, scale) * (kBarWidth - 1)));
  };
  return std::string(column(row.shortest), '.') +
         std::string(column(row.longest) - column(row.shortest) + 1, '#');
}

}  // namespace

void PrintSchedule(const Settings& settings, const std::string& method,
                   std::ostream& out) {
  Schedule schedule = Compute(settings, method);
  if (schedule.rows.empty()) {
    out << "No second attempt can be made (" << schedule.end.value() << ").\n";
    return;
  }
  const bool abridged = !schedule.end || schedule.rows.size() > kRowsShown;
  const int attempts = schedule.rows.back().last;
  schedule.rows.resize(std::min(schedule.rows.size(), kRowsShown));
  absl::Duration scale;
  for (const Row& row : schedule.rows) scale = std::max(scale, row.longest);

  constexpr char kFormat[] = "%-14s  %10s  %10s  %s\n";
  out << absl::StrFormat(kFormat, "Before attempt", "Shortest", "Longest",
                         "Range");
  for (const Row& row : schedule.rows) {
    out << absl::StrFormat(
        kFormat,
        row.first == row.last ? absl::StrFormat("%d", row.first)
                              : absl::StrFormat("%d-%d", row.first, row.last),
        Describe(row.shortest), Describe(row.longest), Bar(row, scale));
  }
  if (abridged) out << "and so on\n";
  if (!schedule.end) return;
  const absl::Duration limit = schedule.time_limit;
  out << "\nA call on an idle channel stops by attempt " << attempts << " ("
      << *schedule.end << ").\nWorst-case total of the delays: "
      << Describe(std::min(schedule.worst_total, limit))
      << (schedule.worst_total > limit ? ", which is the time limit" : "")
      << "\n";
}

}  // namespace grpc_retry::internal
