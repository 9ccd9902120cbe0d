// RetryAsync: the same run as Retry's, with a timer in place of each sleep.
#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "grpc_retry/retry.h"
#include "interceptor/src/engine/cancel_watch.h"
#include "interceptor/src/engine/loop_run.h"
#include "interceptor/src/engine/shared_timer.h"

namespace grpc_retry {
namespace internal {
namespace {

using AsyncAttempt = std::function<void(const AttemptContext&,
                                        std::function<void(absl::Status)>)>;

// A program may have a great many loops in backoff, and most set no hook. Those
// share one copy of that part of their options.
std::shared_ptr<const RetryOptions> HooksOf(const RetryOptions& options) {
  static const auto* const none =
      new std::shared_ptr(std::make_shared<const RetryOptions>());
  const bool has_any = !options.codes.empty() || options.retry_if ||
                       options.on_retry || options.budget || options.schedule;
  return has_any ? std::make_shared<const RetryOptions>(options) : *none;
}

// At any time it is owned by one Finish or one Delay, which has the next turn.
class AsyncLoop : public std::enable_shared_from_this<AsyncLoop> {
 public:
  AsyncLoop(Policy policy, AsyncAttempt attempt,
            std::function<void(RetryReport)> done, const RetryOptions& options)
      : policy_(std::move(policy)),
        wait_(static_cast<const WaitOptions&>(options)),
        hooks_(HooksOf(options)),
        attempt_(std::move(attempt)),
        done_(std::move(done)),
        run_(policy_, wait_, options.timeout, *hooks_) {}

  void Start();
  void OnAttemptEnd(absl::Status status);
  void OnDelayEnd(absl::Duration delay);
  void Stop(StopReason reason) { End(run_.Report(reason)); }
  const Cancellation& cancellation() const { return wait_.cancellation; }
  const auto& users_timer() const { return hooks_->schedule; }
  // Such a clock is moved when a delay ends, and the delay takes no real time.
  bool has_fake_clock() const {
    return !users_timer() && wait_.clock->is_fake();
  }

 private:
  void BeginAttempt();
  void End(RetryReport report) {
    if (const auto done = std::exchange(done_, nullptr))
      done(std::move(report));
  }

  const Policy policy_;
  const WaitOptions wait_;
  const std::shared_ptr<const RetryOptions> hooks_;
  const AsyncAttempt attempt_;
  std::function<void(RetryReport)> done_;
  LoopRun run_;
  std::atomic<int> attempts_due_{0};
};

// The end of one attempt, which every copy of its `finish` shares.
class Finish {
 public:
  Finish(std::shared_ptr<AsyncLoop> loop, const AttemptContext& context)
      : context(context), loop_(std::move(loop)) {}
  ~Finish() {
    Run(Permanent(absl::InternalError(
        "the attempt dropped its `finish` without calling it")));
  }

  void Run(absl::Status status) {
    if (has_run_.exchange(true)) return;
    std::exchange(loop_, nullptr)->OnAttemptEnd(std::move(status));
  }

  const AttemptContext context;

 private:
  std::shared_ptr<AsyncLoop> loop_;
  std::atomic<bool> has_run_{false};
};

// One delay. The timer's task owns it, and a cancel schedules a second task.
class Delay : public std::enable_shared_from_this<Delay> {
 public:
  Delay(std::shared_ptr<AsyncLoop> loop, absl::Duration length)
      : loop_(std::move(loop)), length_(length) {}
  ~Delay() {
    if (loop_ != nullptr) loop_->Stop(StopReason::kCancelled);
  }

  void Start() {
    const std::shared_ptr<AsyncLoop> loop = loop_;
    Schedule(loop->has_fake_clock() ? absl::ZeroDuration() : length_);
    auto watch = std::make_unique<CancelWatch>(
        loop->cancellation(), [weak = weak_from_this()] {
          if (const auto self = weak.lock())
            self->Schedule(absl::ZeroDuration());
        });
    Lock lock(mu_);
    if (loop_ != nullptr) watch_ = std::move(watch);
  }

 private:
  void Schedule(absl::Duration wait) {
    std::shared_ptr<AsyncLoop> loop;
    {
      Lock lock(mu_);
      loop = loop_;
    }
    if (loop == nullptr) return;
    const auto task = [self = shared_from_this()] {
      if (const auto taken = self->Take()) taken->OnDelayEnd(self->length_);
    };
    if (loop->users_timer()) return loop->users_timer()(wait, task);
    const std::optional<SharedTimer::Id> timer =
        SharedTimer::Get().RunAfter(wait, task);
    if (!timer) {
      if (Take() != nullptr) loop->Stop(StopReason::kNoThread);
      return;
    }
    Lock lock(mu_);
    if (!timer_) timer_ = timer;
  }

  // Only the first to ask gets the loop.
  std::shared_ptr<AsyncLoop> Take() {
    Lock lock(mu_);
    if (timer_) SharedTimer::Get().Cancel(*timer_);
    watch_.reset();
    return std::move(loop_);
  }

  // One for all delays, to save memory. It comes before the timer's lock and
  // the cancellation's.
  static inline Mutex mu_;
  std::shared_ptr<AsyncLoop> loop_;
  const absl::Duration length_;
  std::optional<SharedTimer::Id> timer_ ABSL_GUARDED_BY(mu_);
  std::unique_ptr<CancelWatch> watch_ ABSL_GUARDED_BY(mu_);
};

void AsyncLoop::Start() {
  if (std::optional<RetryReport> end = run_.EndBeforeFirstAttempt())
    return End(*end);
  BeginAttempt();
}

// An attempt may finish at once, and an executor may run a task at once. Then
// this is entered again, and leaves the next attempt to the frame that is
// further up the stack.
void AsyncLoop::BeginAttempt() {
  if (attempts_due_++ > 0) return;
  do {
    const auto finish =
        std::make_shared<Finish>(shared_from_this(), run_.BeginAttempt());
    attempt_(finish->context,
             [finish](absl::Status status) { finish->Run(std::move(status)); });
  } while (--attempts_due_ > 0);
}

void AsyncLoop::OnAttemptEnd(absl::Status status) {
  const Decision next =
      run_.EndAttempt(std::move(status), [] { return RetryableByDefault(); });
  if (const auto reason = next.stop_reason()) return Stop(*reason);
  std::make_shared<Delay>(shared_from_this(), next.delay())->Start();
}

void AsyncLoop::OnDelayEnd(absl::Duration delay) {
  if (has_fake_clock()) wait_.clock->Sleep(delay, wait_.cancellation);
  if (const auto reason = run_.timeline().ReasonNotToBegin())
    return Stop(*reason);
  BeginAttempt();
}

}  // namespace
}  // namespace internal

void RetryAsync(const Policy& policy, internal::AsyncAttempt attempt,
                std::function<void(RetryReport)> done,
                const RetryOptions& options) {
  std::make_shared<internal::AsyncLoop>(policy, std::move(attempt),
                                        std::move(done), options)
      ->Start();
}

}  // namespace grpc_retry
