#include "tools/schedule.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <ostream>
#include <vector>

#include "absl/strings/str_format.h"
#include "grpc_retry/retry.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/config/rules.h"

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

// Runs the real policy, with its own shared state, on that source.
Cursor Extreme(const v1::RetryPolicy& policy, SameBits& random) {
  Findings unused("");
  WaitOptions options;
  options.random.emplace(random);
  return Cursor(ReadDelays(policy, Place(unused)), options);
}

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
  bool complete = true;
};

Schedule Compute(const v1::MethodConfig& entry, absl::Duration time_limit) {
  SameBits zeros{SameBits::min()};
  SameBits ones{SameBits::max()};
  Cursor lucky = Extreme(entry.retry_policy(), zeros);
  Cursor unlucky = Extreme(entry.retry_policy(), ones);
  const int attempts =
      MostAttempts(entry).value_or(std::numeric_limits<int>::max());

  Schedule schedule;
  absl::Duration best_total;
  for (int made = 1; made < attempts; ++made) {
    const Row row{made + 1, made + 1, lucky.Next().delay(),
                  unlucky.Next().delay()};
    best_total += row.shortest;
    if (best_total >= time_limit) break;
    if (made > kDelaysComputed) {
      schedule.complete = false;
      schedule.worst_total += row.longest * (attempts - made);
      break;
    }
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

void PrintSchedule(const v1::MethodConfig& entry, std::ostream& out) {
  absl::Duration limit = ToDuration(entry.timeout());
  if (limit == absl::ZeroDuration()) limit = absl::InfiniteDuration();
  if (entry.retry_policy().has_max_elapsed()) {
    limit = std::min(limit, ToDuration(entry.retry_policy().max_elapsed()));
  }
  Schedule schedule = Compute(entry, limit);
  if (schedule.rows.empty()) {
    out << "No second attempt can be made.\n";
    return;
  }
  if (schedule.rows.size() > kRowsShown) {
    schedule.rows.resize(kRowsShown);
    schedule.complete = false;
  }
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
  if (!schedule.complete) out << "and so on\n";
  out << "\nWorst-case total of the delays: "
      << Describe(std::min(schedule.worst_total, limit))
      << (schedule.worst_total > limit ? ", which is the time limit" : "")
      << "\n";
}

}  // namespace grpc_retry::internal
