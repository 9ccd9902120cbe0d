// Records as text, and the observer that logs them.
#include <ostream>
#include <sstream>
#include <utility>

#include "grpc_retry/call_scope.h"
#include "grpc_retry/counters.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry {
namespace {

using internal::Describe;

std::string DescribeStatus(const grpc::Status& status) {
  return Describe(static_cast<absl::StatusCode>(status.error_code()),
                  status.error_message());
}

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
    if (!uneventful) Log(method, call);
  }

  void OnHealthChange(const HealthChange& change) override {
    std::ostringstream line;
    line << change;
    log_(line.str());
  }

 private:
  template <typename Event>
  void Log(absl::string_view method, const Event& event) const {
    std::ostringstream line;
    line << internal::Escape(method) << ": " << event;
    log_(line.str());
  }

  const std::function<void(absl::string_view)> log_;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const AttemptRecord& attempt) {
  out << "attempt " << attempt.number << (attempt.hedge ? " (hedge)" : "")
      << " at " << Describe(attempt.start) << " took "
      << Describe(attempt.duration) << ": " << DescribeStatus(attempt.status);
  if (attempt.delay) out << ", retrying in " << Describe(*attempt.delay);
  return out;
}

std::ostream& operator<<(std::ostream& out, const CallSummary& call) {
  return out << DescribeStatus(call.status) << " after " << call.attempts
             << (call.attempts == 1 ? " attempt in " : " attempts in ")
             << Describe(call.duration) << " (" << call.stop_reason << ")";
}

std::ostream& operator<<(std::ostream& out, const HealthChange& change) {
  out << (change.method.empty() ? "the channel"
                                : internal::Escape(change.method))
      << " is " << change.health;
  if (!change.last_error.ok())
    out << ", after " << DescribeStatus(change.last_error);
  return out;
}

std::ostream& operator<<(std::ostream& out, const CallRecord& record) {
  for (const AttemptRecord& attempt : record.attempts) out << attempt << "\n";
  if (!record.summary) return out << "not ended\n";
  return out << *record.summary << "\n";
}

std::shared_ptr<Observer> NewLoggingObserver() {
  return NewLoggingObserver(internal::LogLine);
}

std::shared_ptr<Observer> NewLoggingObserver(
    std::function<void(absl::string_view)> log) {
  return std::make_shared<LoggingObserver>(std::move(log));
}

}  // namespace grpc_retry
