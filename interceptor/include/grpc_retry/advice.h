// What a hook of yours says is to follow an attempt.
//
//   rule.retry_if = [](const grpc::Status& status, const Trailers&) {
//     if (status.error_code() == grpc::FAILED_PRECONDITION) {
//       return Advice::Redirect(status.error_message());
//     }
//     return Advice(status.error_code() == grpc::UNAVAILABLE);
//   };
#ifndef GRPC_RETRY_ADVICE_H_
#define GRPC_RETRY_ADVICE_H_

#include <optional>
#include <string>
#include <utility>

#include "absl/time/time.h"

namespace grpc_retry {

// No advice overrides the call's deadline, the kill switch, or a server's "do
// not retry".
class Advice {
 public:
  enum class Kind { kStop, kRetry, kRefused, kRedirect };

  // Retry() or Stop(), so that a predicate is a hook as it stands.
  Advice(bool retry)  // NOLINT(google-explicit-constructor)
      : kind_(retry ? Kind::kRetry : Kind::kStop) {}
  // A pointer would otherwise pass for a bool.
  Advice(const char*) = delete;

  // Hand this result to the caller.
  static Advice Stop() { return false; }
  // Try again, if the method is safe to repeat and the policy allows it.
  static Advice Retry() { return true; }
  // Try again, and you know that the server did nothing. That makes it safe for
  // any method. It spends a try and the budget.
  static Advice Refused() { return {Kind::kRefused, ""}; }
  // The server did nothing, and `target` is the one to ask. If the call has not
  // tried that target, it goes there at once, and spends neither a try nor the
  // budget. Otherwise, or if the options do not allow that target, this is
  // Refused(). See Options::SetFailover.
  static Advice Redirect(std::string target) {
    return {Kind::kRedirect, std::move(target)};
  }

  // The same, with a delay that counts as a server's pushback does: it takes
  // the place of the policy's for a call's first four retries, and is a floor
  // after those.
  Advice After(absl::Duration delay) const {
    Advice advice = *this;
    advice.delay_ = delay;
    return advice;
  }

  Kind kind() const { return kind_; }
  const std::string& target() const { return target_; }
  std::optional<absl::Duration> delay() const { return delay_; }
  // Whether it is anything but Stop().
  explicit operator bool() const { return kind_ != Kind::kStop; }

 private:
  Advice(Kind kind, std::string target)
      : kind_(kind), target_(std::move(target)) {}

  Kind kind_;
  std::string target_;
  std::optional<absl::Duration> delay_;
};

}  // namespace grpc_retry

#endif  // GRPC_RETRY_ADVICE_H_
