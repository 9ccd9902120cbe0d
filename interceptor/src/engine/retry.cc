// The blocking loops of retry.h, around Decide.
#include "grpc_retry/retry.h"

#include <algorithm>
#include <ostream>
#include <sstream>

#include "interceptor/src/base/text.h"
#include "interceptor/src/engine/loop.h"
#include "interceptor/src/engine/loop_run.h"

namespace grpc_retry {
namespace {

using internal::RetryCounters;
using internal::Timeline;

class PolicyRetrier final : public Retrier {
 public:
  PolicyRetrier(Policy policy, RetryOptions options)
      : policy_(std::move(policy)), options_(std::move(options)) {}

  RetryReport Run(Function function) const override {
    return internal::RunLoop(policy_, options_, function);
  }

 private:
  const Policy policy_;
  const RetryOptions options_;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const RetryEvent& event) {
  return out << "attempt " << event.attempt << ": "
             << internal::Describe(event.error.code(), event.error.message())
             << ", retrying in " << internal::Describe(event.delay);
}

void internal::LogRetry(const RetryEvent& event) {
  std::ostringstream line;
  line << event;
  LogLine(line.str());
}

RetryReport internal::RunLoop(const Policy& policy, const RetryOptions& options,
                              Retrier::Function function) {
  return RunLoop(policy, options, function,
                 [] { return RetryableByDefault(); });
}

RetryReport internal::RunLoop(const Policy& policy, const RetryOptions& options,
                              Retrier::Function function,
                              absl::FunctionRef<AttemptOutcome()> classify) {
  LoopRun run(policy, options, options.timeout, options);
  if (std::optional<RetryReport> end = run.EndBeforeFirstAttempt()) return *end;
  for (;;) {
    const Decision next =
        run.EndAttempt(function(run.BeginAttempt()), classify);
    if (const auto reason = run.timeline().SleepThrough(next).stop_reason()) {
      return run.Report(*reason);
    }
  }
}

std::unique_ptr<Retrier> NewRetrier(Policy policy, RetryOptions options) {
  return std::make_unique<PolicyRetrier>(std::move(policy), std::move(options));
}

Decision Wait(const Policy& policy, int attempts, const WaitOptions& options) {
  const Timeline timeline(options);
  RetryCounters counters(timeline.Now());
  counters.tries = std::max(attempts, 1);
  counters.step = counters.tries - 1;
  counters.failures_by_code.fill(
      static_cast<uint16_t>(std::min<int>(counters.step, UINT16_MAX)));
  return timeline.SleepThrough(
      timeline.AfterError(absl::UnavailableError(""), policy, counters));
}

struct Cursor::State {
  State(Policy policy, const WaitOptions& options)
      : policy(std::move(policy)), options(options) {}

  const Policy policy;
  const WaitOptions options;
  const Timeline timeline{options};
  RetryCounters counters{timeline.Now()};
};

Cursor::Cursor(Policy policy, const WaitOptions& options)
    : state_(std::make_unique<State>(std::move(policy), options)) {}
Cursor::Cursor(Cursor&&) noexcept = default;
Cursor& Cursor::operator=(Cursor&&) noexcept = default;
Cursor::~Cursor() = default;

Decision Cursor::Next(const absl::Status& error) {
  internal::SaturatingIncrement(state_->counters.tries);
  return state_->timeline.AfterError(error, state_->policy, state_->counters);
}

void Cursor::Reset() {
  state_->counters = RetryCounters(state_->timeline.Now());
}

}  // namespace grpc_retry
