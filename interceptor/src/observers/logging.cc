#include <algorithm>
#include <atomic>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "grpc_retry/counters.h"
#include "interceptor/src/base/instant.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry {
namespace {

using internal::Escape;
using internal::Instant;

constexpr int kLinesAtOnce = 100;
constexpr absl::Duration kTimeForALine = absl::Milliseconds(100);

class LoggingObserver final : public Observer {
 public:
  explicit LoggingObserver(std::function<void(absl::string_view)> log)
      : log_(std::move(log)) {}

  void OnAttemptEnd(absl::string_view method,
                    const AttemptRecord& attempt) override {
    if (attempt.delay) Log(method, attempt);
  }

  void OnCallEnd(absl::string_view method, const CallSummary& call) override {
    const bool uneventful =
        call.attempts <= 1 && (call.stop_reason == StopReason::kSucceeded ||
                               call.stop_reason == StopReason::kPermanent ||
                               call.stop_reason == StopReason::kCancelled);
    if (!uneventful) return Log(method, call);
    if (dropped_ > 0 && TakeRoom()) ReportDrops();
  }

  // These are few, and are what a reader needs most, so none is dropped.
  void OnHealthChange(const HealthChange& change) override {
    std::ostringstream line;
    line << change << " [" << Escape(change.target) << "]";
    log_(line.str());
  }

 private:
  template <typename Event>
  void Log(absl::string_view method, const Event& event) {
    if (!TakeRoom()) {
      ++dropped_;
      return;
    }
    ReportDrops();
    std::ostringstream line;
    line << Escape(method) << ": " << event << " [call " << event.call_id
         << " to " << Escape(event.target) << "]";
    log_(line.str());
  }

  bool TakeRoom() {
    const Instant now = Instant::Now();
    internal::Lock lock(mu_);
    const Instant next =
        std::max(used_until_, now - kTimeForALine * kLinesAtOnce) +
        kTimeForALine;
    if (next > now) return false;
    used_until_ = next;
    return true;
  }

  void ReportDrops() {
    if (const int64_t lines = dropped_.exchange(0); lines > 0) {
      log_(absl::StrCat("dropped ", lines, " lines, to limit the log's rate"));
    }
  }

  const std::function<void(absl::string_view)> log_;
  std::atomic<int64_t> dropped_{0};
  internal::Mutex mu_;
  // Each line uses up some of the recent past.
  Instant used_until_ ABSL_GUARDED_BY(mu_){-absl::InfiniteDuration()};
};

}  // namespace

std::shared_ptr<Observer> NewLoggingObserver() {
  return NewLoggingObserver(internal::LogLine);
}

std::shared_ptr<Observer> NewLoggingObserver(
    std::function<void(absl::string_view)> log) {
  return std::make_shared<LoggingObserver>(std::move(log));
}

}  // namespace grpc_retry
