#ifndef GRPC_RETRY_SRC_CALL_CALL_TRACE_H_
#define GRPC_RETRY_SRC_CALL_CALL_TRACE_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "grpc_retry/tracer.h"
#include "interceptor/src/call/messages.h"

namespace grpc_retry::internal {

// The spans of one call. Names and attributes follow OpenTelemetry's RPC
// conventions for the call, and gRFC A72 for its attempts.
//
// If gRPC's own plugin traces the channel, every attempt has its spans and
// headers already. Then a call gets one span of ours, and only once it is held
// or makes a second attempt, to keep the later attempts together.
class CallTrace {
 public:
  enum class AttemptSpans { kOurs, kGrpcs };

  // On the thread that makes the call. `metadata` is the caller's.
  CallTrace(Tracer& tracer, AttemptSpans whose, absl::string_view path,
            const Metadata& metadata);
  // It ends the spans of a call that was never started or was abandoned.
  ~CallTrace();

  // If not, none of the On... events is needed.
  bool is_recording() const { return is_recording_; }

  // Starts an attempt's span, and puts its context in `metadata`. An attempt
  // that was taken back starts again with the same number, and keeps its span.
  // Returns the span that is to be current while the attempt is made.
  TraceSpan& StartAttempt(int number, Metadata& metadata);

  void OnHeld(int next_attempt);
  void OnAttemptEnd(const AttemptRecord& attempt);
  void OnCallEnd(const CallSummary& call);

 private:
  // Starts it, if there is none yet.
  TraceSpan& call_span();
  void AddEvent(absl::string_view name, SpanAttributes attributes);

  const AttemptSpans whose_;
  std::unique_ptr<TraceSpan> callers_;  // Only beside gRPC's spans.
  std::unique_ptr<TraceSpan> call_;
  bool is_recording_ = false;
  std::string name_;  // Only while it is recording.
  std::vector<std::pair<int, std::unique_ptr<TraceSpan>>> attempts_;
  int events_ = 0;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_CALL_TRACE_H_
