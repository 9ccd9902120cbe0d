// One call's own rule, and its record.
//
//   grpc::ClientContext context;
//   CallScope scope(context);
//   grpc::Status status = stub->Get(&context, request, &reply);
//   if (!status.ok()) std::cerr << scope.record();
#ifndef GRPC_RETRY_CALL_SCOPE_H_
#define GRPC_RETRY_CALL_SCOPE_H_

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "grpc_retry/observer.h"
#include "grpc_retry/rule.h"
#include "grpcpp/client_context.h"

namespace grpc_retry {
namespace internal {
class ScopeState;
}  // namespace internal

struct CallRecord {
  // In the order that they ended. Past 32, the first 8 and the last 24.
  std::vector<AttemptRecord> attempts;
  // Empty until the call has ended.
  std::optional<CallSummary> summary;
};

// One line for each attempt, and one for the summary.
std::ostream& operator<<(std::ostream& out, const CallRecord& record);

// How the call that was made with `context` failed. It needs no CallScope. It
// is empty for a call that succeeded or has not ended, and for one that this
// library left alone because the options have nothing for its method.
//
//   if (!status.ok()) {
//     std::optional<CallSummary> summary = SummaryOf(context);
//     if (!summary || summary->may_have_run) CheckWhetherItWasCharged();
//   }
std::optional<CallSummary> SummaryOf(const grpc::ClientContext& context);

// Attaches to the call that is next made with a context. Make it after the
// context and before the call. The two may be destroyed in either order. A
// scope that is destroyed before the call begins has no effect.
class CallScope {
 public:
  // Keeps a record, under the channel's rule.
  explicit CallScope(const grpc::ClientContext& context);
  // Also replaces the channel's rule, whole, or supplies one where it has none.
  CallScope(const grpc::ClientContext& context, Rule rule);
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

  // Sends the call to this target: the channel's own, or one that the options
  // list or allow. Its retries stay there, unless a redirect moves them. With
  // any other target the call fails unsent, as INVALID_ARGUMENT. Call it before
  // the call begins.
  void SetTarget(std::string target);

  // The record so far. Thread-safe.
  CallRecord record() const;

 private:
  std::shared_ptr<internal::ScopeState> state_;
};

}  // namespace grpc_retry

#endif  // GRPC_RETRY_CALL_SCOPE_H_
