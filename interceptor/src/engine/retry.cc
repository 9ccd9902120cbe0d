// The loops of retry.h, around the engine.
#include "grpc_retry/retry.h"

#include <ostream>
#include <sstream>

#include "absl/algorithm/container.h"
#include "absl/strings/cord.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/engine/engine.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry {
namespace {

using internal::Engine;

constexpr absl::string_view kPermanentMark = "grpc_retry.v1/Permanent";

Engine StartEngine(const Policy& policy, const WaitOptions& options) {
  return {policy, options.clock->Now(), {options.deadline}};
}

Decision Decide(Engine& engine, const absl::Status& error, Outcome outcome,
                const WaitOptions& options) {
  internal::FailedAttempt failed{error, outcome, {}, std::nullopt};
  if (options.cancellation.cancelled()) {
    failed.barrier = StopReason::kCancelled;
  }
  return engine.Decide(
      failed, options.clock->Now(),
      options.random ? *options.random : internal::ThreadRandom());
}

std::optional<StopReason> ReasonNotToBegin(const WaitOptions& options) {
  if (options.cancellation.cancelled()) return StopReason::kCancelled;
  if (options.clock->Now() >= options.deadline) return StopReason::kDeadline;
  return std::nullopt;
}

Decision SleepThrough(const Decision& decision, const WaitOptions& options) {
  if (decision.stop_reason()) return decision;
  options.clock->Sleep(decision.delay(), options.cancellation);
  const std::optional<StopReason> reason = ReasonNotToBegin(options);
  return reason ? Decision::Stop(*reason) : decision;
}

bool IsRetryable(const absl::Status& error, const RetryOptions& options) {
  if (options.retry_if) return options.retry_if(error);
  return options.codes.empty() ||
         absl::c_linear_search(options.codes, error.code());
}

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

absl::Status Permanent(absl::Status status) {
  status.SetPayload(kPermanentMark, absl::Cord());
  return status;
}

RetryReport internal::RunLoop(const Policy& policy, const RetryOptions& options,
                              Retrier::Function function) {
  if (const std::optional<StopReason> reason = ReasonNotToBegin(options)) {
    return {reason == StopReason::kCancelled
                ? absl::CancelledError("cancelled before the first attempt")
                : absl::DeadlineExceededError(
                      "the deadline passed before the first attempt"),
            0, *reason};
  }
  Engine engine = StartEngine(policy, options);
  for (int attempt = 1;; SaturatingIncrement(attempt)) {
    engine.CountAttempt();
    absl::Status status =
        function({attempt, options.deadline, options.cancellation});
    if (status.ok()) {
      engine.RecordSuccess();
      return {status, attempt, StopReason::kSucceeded};
    }
    const bool retryable =
        !status.ErasePayload(kPermanentMark) && IsRetryable(status, options);
    const Decision decision =
        Decide(engine, status,
               retryable ? Outcome::kRetryable : Outcome::kPermanent, options);
    if (!decision.stop_reason() && options.on_retry) {
      options.on_retry({status, decision.delay(), attempt});
    }
    if (auto reason = SleepThrough(decision, options).stop_reason()) {
      return {std::move(status), attempt, *reason};
    }
  }
}

std::unique_ptr<Retrier> NewRetrier(Policy policy, RetryOptions options) {
  return std::make_unique<PolicyRetrier>(std::move(policy), std::move(options));
}

Decision Wait(const Policy& policy, int attempts, const WaitOptions& options) {
  Engine engine = StartEngine(policy, options);
  engine.SkipTo(attempts);
  return SleepThrough(
      Decide(engine, absl::UnavailableError(""), Outcome::kRetryable, options),
      options);
}

struct Cursor::State {
  State(Policy policy, const WaitOptions& options)
      : policy(std::move(policy)), options(options) {}

  const Policy policy;
  const WaitOptions options;
  Engine engine = StartEngine(policy, options);
};

Cursor::Cursor(Policy policy, const WaitOptions& options)
    : state_(std::make_unique<State>(std::move(policy), options)) {}
Cursor::Cursor(Cursor&&) noexcept = default;
Cursor& Cursor::operator=(Cursor&&) noexcept = default;
Cursor::~Cursor() = default;

Decision Cursor::Next(const absl::Status& error) {
  state_->engine.CountAttempt();
  return Decide(state_->engine, error, Outcome::kRetryable, state_->options);
}

void Cursor::Reset() {
  state_->engine = StartEngine(state_->policy, state_->options);
}

}  // namespace grpc_retry
