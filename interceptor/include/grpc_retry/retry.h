// Retries for any function, under the same policies as RPCs. All the loops but
// RetryAsync block the calling thread during a delay. This header needs no
// gRPC.
//
//   absl::StatusOr<Row> row = Retry(policy, [&] { return db.Read(key); });
#ifndef GRPC_RETRY_RETRY_H_
#define GRPC_RETRY_RETRY_H_

#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/random/bit_gen_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grpc_retry/budget.h"
#include "grpc_retry/clock.h"
#include "grpc_retry/policy.h"
#include "grpc_retry/shared_policy.h"

namespace grpc {
class Status;
}  // namespace grpc

namespace grpc_retry {

struct WaitOptions {
  // No delay runs past this, and no attempt begins after it. A step of the wall
  // clock after the loop has begun does not move it.
  absl::Time deadline = absl::InfiniteFuture();
  // Wakes a delay, and prevents further attempts.
  Cancellation cancellation;
  // Not owned, and never null.
  Clock* clock = &Clock::System();
  // Replaces the thread's own generator. Use it from one thread at a time.
  std::optional<absl::BitGenRef> random;
};

// A failed attempt that is about to be followed by another.
struct RetryEvent {
  const absl::Status& error;
  absl::Duration delay;
  int attempt;  // The one that failed, from 1.
};
// One line, with control characters in the error escaped.
std::ostream& operator<<(std::ostream& out, const RetryEvent& event);

struct RetryOptions : WaitOptions {
  // If any are listed, only these codes are retried. By default all are.
  std::vector<absl::StatusCode> codes;
  // If set, decides which errors are retried, in place of `codes`.
  std::function<bool(const absl::Status&)> retry_if;
  // If set, called before each delay.
  std::function<void(const RetryEvent&)> on_retry;
  // Like `deadline`, but counted from the start of each run. The earlier of the
  // two applies. Use this one with WithRetry and NewRetrier.
  absl::Duration timeout = absl::InfiniteDuration();
  // One account pays for the retries of every run that has this budget, or a
  // copy of it.
  std::optional<Budget> budget = std::nullopt;
  // For RetryAsync: runs `task` after `delay`, on your own timer or executor.
  // It may be called from any thread. If it destroys a task without running it,
  // as at shutdown, that loop ends as kCancelled. By default, one thread of the
  // library's serves every loop.
  std::function<void(absl::Duration delay, std::function<void()> task)>
      schedule = nullptr;
};

// What a retried function may take as its one argument.
struct AttemptContext {
  int attempt;  // From 1.
  absl::Time deadline;
  const Cancellation& cancellation;
};

// How a loop ended.
struct RetryReport {
  absl::Status status;
  int attempts = 0;
  StopReason stop_reason = StopReason::kSucceeded;
};

// Marks an error as one that no retry can mend. Retry stops at once, and
// returns it without the mark. An OK status stays OK.
absl::Status Permanent(absl::Status status);

// For polling: the function has not failed, and is to be called again after the
// delay. That spends a try, so the policy bounds the polling, but it spends no
// budget, and neither `codes`, `retry_if` nor `on_retry` sees it. If the loop
// stops first, its result is a DEADLINE_EXCEEDED.
absl::Status NotYet();

// As Retry, for an operation that ends later, with no thread waiting for it or
// during a delay. `attempt` starts the operation, and calls `finish` with its
// result, on any thread. If every copy of `finish` is destroyed uncalled, the
// loop ends with an INTERNAL error. The context lasts until `finish` is called.
//
// The first attempt starts on this thread, and later ones on the timer's, so
// `attempt` must not block. `done` is called exactly once, perhaps before this
// returns.
//
//   RetryAsync(policy,
//              [&](const AttemptContext&, auto finish) { db.Transfer(finish);
//              },
//              [](RetryReport report) { std::cout << report.status; });
void RetryAsync(const Policy& policy,
                std::function<void(const AttemptContext&,
                                   std::function<void(absl::Status)> finish)>
                    attempt,
                std::function<void(RetryReport)> done,
                const RetryOptions& options = {});

// Something that runs a function until it is done. Take one as a dependency to
// let tests swap in those of testkit.h.
class Retrier {
 public:
  using Function = absl::FunctionRef<absl::Status(const AttemptContext&)>;

  virtual ~Retrier() = default;
  virtual RetryReport Run(Function function) const = 0;
};

// The real Retrier, which behaves as Retry does.
std::unique_ptr<Retrier> NewRetrier(Policy policy, RetryOptions options = {});

namespace internal {

RetryReport RunLoop(const Policy& policy, const RetryOptions& options,
                    Retrier::Function function);
// `status` is where each attempt leaves its result. This one is defined in the
// library that links gRPC.
RetryReport RunGrpcLoop(const Policy& policy, const RetryOptions& options,
                        absl::FunctionRef<void(const AttemptContext&)> function,
                        grpc::Status& status);
void LogRetry(const RetryEvent& event);

template <typename Function>
auto RunAttempt(Function& function, const AttemptContext& context) {
  if constexpr (std::is_invocable_v<Function&>) {
    return function();
  } else {
    return function(context);
  }
}

}  // namespace internal

// Calls `function` until it succeeds or the loop stops, and returns its last
// result. It takes nothing or a `const AttemptContext&`, and returns
// absl::Status, absl::StatusOr<T> or grpc::Status.
//
// A grpc::Status keeps its details, and a RetryInfo among them is obeyed.
// Unless `options` choose, it is retried on Codes::Default(), not on every
// code. It needs the library `grpc_retry`, and not only `core`.
//
// The result is the function's own error however the loop stops; `report`, if
// given, says why. Only a loop that is cancelled or past its deadline before
// the first attempt returns a CANCELLED or DEADLINE_EXCEEDED of its own.
template <typename Function>
auto Retry(const Policy& policy, Function function,
           const RetryOptions& options = {}, RetryReport* report = nullptr) {
  using Result = decltype(internal::RunAttempt(
      function, std::declval<const AttemptContext&>()));
  if constexpr (std::is_same_v<Result, grpc::Status>) {
    Result result;
    const RetryReport ending = internal::RunGrpcLoop(
        policy, options,
        [&](const AttemptContext& context) {
          result = internal::RunAttempt(function, context);
        },
        result);
    if (report != nullptr) *report = ending;
    return result;
  } else {
    std::optional<Result> result;
    RetryReport ending =
        internal::RunLoop(policy, options, [&](const AttemptContext& context) {
          result.emplace(internal::RunAttempt(function, context));
          if constexpr (std::is_same_v<Result, absl::Status>) {
            return *result;
          } else {
            return result->status();
          }
        });
    if (report != nullptr) *report = ending;
    return ending.status.ok() ? *std::move(result) : Result(ending.status);
  }
}

// Wraps a message handler into one that takes the same arguments and retries.
// Each retry is logged to standard error, unless `options.on_retry` is set. The
// result may be called from many threads at once if `handler` may.
//
// No attempt can consume an argument: a handler that takes one by value or by
// rvalue reference gets a fresh copy each time.
//
//   queue.Subscribe(WithRetry(DefaultPolicy(), HandleOrder));
template <typename Handler>
auto WithRetry(Policy policy, Handler handler, RetryOptions options = {}) {
  if (!options.on_retry) options.on_retry = internal::LogRetry;
  return [policy = std::move(policy), handler = std::move(handler),
          options = std::move(options)](auto&&... arguments) {
    auto attempt = [&] {
      if constexpr (std::is_invocable_v<const Handler&,
                                        decltype(arguments)&...>) {
        return handler(arguments...);
      } else {
        // An lvalue stays a reference, and an rvalue is copied.
        return handler(
            std::conditional_t<std::is_lvalue_reference_v<decltype(arguments)>,
                               decltype(arguments),
                               std::decay_t<decltype(arguments)>>(
                arguments)...);
      }
    };
    return Retry(policy, attempt, options);
  };
}

// Sleeps for the delay that follows `attempts` failed attempts, and returns it.
// Returns a stop at once if the policy stops or the deadline would pass, and as
// soon as it is cancelled.
//
//   for (int attempts = 1; !Connect(); ++attempts) {
//     if (Wait(policy, attempts).stop_reason()) break;
//   }
//
// It remembers nothing, so it tells the policy that no time has passed and that
// there was no earlier delay. MaxElapsed and Decorrelated need a Cursor.
Decision Wait(const Policy& policy, int attempts,
              const WaitOptions& options = {});

// A position in a policy, for a loop that does its own waiting. It is for one
// thread at a time.
//
//   Cursor cursor(policy);
//   while (!Connect()) {
//     Decision next = cursor.Next();
//     if (next.stop_reason()) break;
//     absl::SleepFor(next.delay());
//   }
class Cursor {
 public:
  // The first attempt is taken to begin now.
  explicit Cursor(Policy policy, const WaitOptions& options = {});
  Cursor(Cursor&&) noexcept;
  Cursor& operator=(Cursor&&) noexcept;
  ~Cursor();

  // Counts one failed attempt, and says what follows it.
  Decision Next(const absl::Status& error = absl::UnavailableError(""));
  // Starts again from the first attempt, now. To tell a shared policy of a
  // success, call its Observe.
  void Reset();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace grpc_retry

#endif  // GRPC_RETRY_RETRY_H_
