// What the library needs of a tracing system. Nothing here is for users: see
// NewOpenTelemetryTracer in opentelemetry.h.
#ifndef GRPC_RETRY_TRACER_H_
#define GRPC_RETRY_TRACER_H_

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "grpc_retry/observer.h"

namespace grpc_retry::internal {

struct SpanAttribute {
  absl::string_view key;
  std::variant<bool, int64_t, double, absl::string_view> value;
};
using SpanAttributes = std::initializer_list<SpanAttribute>;

// A span, with whatever else was in the caller's context, such as baggage.
class TraceSpan {
 public:
  enum class Kind { kClient, kInternal };
  using SetHeader =
      absl::FunctionRef<void(absl::string_view key, absl::string_view value)>;

  virtual ~TraceSpan() = default;

  virtual bool is_recording() const = 0;
  // Whether it belongs to a trace that is not sampled.
  virtual bool drops_children() const = 0;
  virtual std::unique_ptr<TraceSpan> StartChild(absl::string_view name,
                                                Kind kind,
                                                SpanAttributes attributes) = 0;
  virtual void Set(SpanAttributes attributes) = 0;
  virtual void AddEvent(absl::string_view name, SpanAttributes attributes) = 0;
  virtual void SetError(absl::string_view description) = 0;
  virtual void End() = 0;

  // Gives the headers that make a server's span a child of this one.
  virtual void Inject(SetHeader set) = 0;
  // Runs `task` with this as the thread's current span.
  virtual void RunAsCurrent(absl::FunctionRef<void()> task) = 0;
};

// It is an Observer only so that AddObserver can take it. Thread-safe.
class Tracer : public Observer {
 public:
  using Headers = std::multimap<std::string, std::string>;

  // Starts a client span under the thread's current one. If the thread has
  // none, the parent is the span that `headers` name, if they do.
  virtual std::unique_ptr<TraceSpan> StartSpan(absl::string_view name,
                                               SpanAttributes attributes,
                                               const Headers& headers) = 0;
  // The thread's current span, which is the caller's to change and to end.
  virtual std::unique_ptr<TraceSpan> Current() = 0;
  // Whether `task` looks at the thread's current span, as it must to start one.
  virtual bool IsTracing(absl::FunctionRef<void()> task) = 0;

 private:
  Tracer* InternalTracer() final { return this; }
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_TRACER_H_
