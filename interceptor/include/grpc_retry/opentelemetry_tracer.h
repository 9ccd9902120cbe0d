// A span for each call and each attempt. Include opentelemetry.h for this.
#ifndef GRPC_RETRY_OPENTELEMETRY_TRACER_H_
#define GRPC_RETRY_OPENTELEMETRY_TRACER_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "grpc_retry/tracer.h"
#include "opentelemetry/context/propagation/global_propagator.h"
#include "opentelemetry/context/propagation/text_map_propagator.h"
#include "opentelemetry/context/runtime_context.h"
#include "opentelemetry/trace/context.h"
#include "opentelemetry/trace/default_span.h"
#include "opentelemetry/trace/tracer.h"
#include "opentelemetry/trace/tracer_provider.h"

namespace grpc_retry {
namespace internal::otel {

namespace context = opentelemetry::context;
namespace nostd = opentelemetry::nostd;
namespace trace = opentelemetry::trace;
using opentelemetry::common::AttributeValue;
using Propagator = context::propagation::TextMapPropagator;

inline nostd::string_view TextOf(absl::string_view text) {
  return {text.data(), text.size()};
}

class Attributes final : public opentelemetry::common::KeyValueIterable {
 public:
  Attributes(const SpanAttributes& list) : list_(list) {}

  static AttributeValue ValueOf(const SpanAttribute& attribute) {
    return std::visit(Convert(), attribute.value);
  }

  bool ForEachKeyValue(
      nostd::function_ref<bool(nostd::string_view, AttributeValue)> visit)
      const noexcept override {
    for (const SpanAttribute& each : list_) {
      if (!visit(TextOf(each.key), ValueOf(each))) return false;
    }
    return true;
  }
  size_t size() const noexcept override { return list_.size(); }

 private:
  struct Convert {
    AttributeValue operator()(absl::string_view text) { return TextOf(text); }
    template <typename Number>
    AttributeValue operator()(Number number) {
      return number;
    }
  };

  const SpanAttributes& list_;
};

class HeaderReader final : public context::propagation::TextMapCarrier {
 public:
  explicit HeaderReader(const Tracer::Headers& headers) : headers_(headers) {}

  nostd::string_view Get(nostd::string_view key) const noexcept override {
    const auto found =
        headers_.find(absl::AsciiStrToLower({key.data(), key.size()}));
    return found != headers_.end() ? TextOf(found->second) : "";
  }
  void Set(nostd::string_view /*key*/,
           nostd::string_view /*value*/) noexcept override {}

 private:
  const Tracer::Headers& headers_;
};

class HeaderWriter final : public context::propagation::TextMapCarrier {
 public:
  explicit HeaderWriter(TraceSpan::SetHeader set) : set_(set) {}

  nostd::string_view Get(nostd::string_view /*key*/) const noexcept override {
    return "";
  }
  void Set(nostd::string_view key, nostd::string_view value) noexcept override {
    set_({key.data(), key.size()}, {value.data(), value.size()});
  }

 private:
  const TraceSpan::SetHeader set_;
};

// The process destroys OpenTelemetry's static objects as it exits, and a call
// may be retrying on another thread then. Code that needs those objects holds
// one of these, and does without them unless it is true.
class StaticsInUse {
 public:
  StaticsInUse() { ++users_; }
  StaticsInUse(const StaticsInUse&) = delete;
  StaticsInUse& operator=(const StaticsInUse&) = delete;
  ~StaticsInUse() { --users_; }
  explicit operator bool() const { return !exiting_; }

  // Statics are destroyed in reverse order, so the handler runs before these.
  static void WatchForExit() {
    context::RuntimeContext::GetCurrent();
    context::propagation::GlobalTextMapPropagator::GetGlobalPropagator();
    trace::TraceState::GetDefault();
    [[maybe_unused]] static const int registered = std::atexit([] {
      exiting_ = true;
      // The thread that exits may be a user itself, so the wait has a limit.
      for (int naps = 0; users_ > 0 && naps < 1000; ++naps)
        absl::SleepFor(absl::Milliseconds(1));
    });
  }

 private:
  static inline std::atomic<int> users_{0};
  static inline std::atomic<bool> exiting_{false};
};

// What a call gets in place of a span, once the process is exiting.
class NoSpan final : public TraceSpan {
  bool is_recording() const override { return false; }
  bool drops_children() const override { return true; }
  std::unique_ptr<TraceSpan> StartChild(absl::string_view, Kind,
                                        SpanAttributes) override {
    return std::make_unique<NoSpan>();
  }
  void Set(SpanAttributes) override {}
  void AddEvent(absl::string_view, SpanAttributes) override {}
  void SetError(absl::string_view) override {}
  void End() override {}
  void Inject(SetHeader) override {}
  void RunAsCurrent(absl::FunctionRef<void()> task) override { task(); }
};

// What the spans of one tracer share. The options keep it for as long as a call
// has a span.
struct Sources {
  nostd::shared_ptr<Propagator> CurrentPropagator() const {
    if (propagator) return propagator;
    return context::propagation::GlobalTextMapPropagator::GetGlobalPropagator();
  }

  nostd::shared_ptr<trace::Tracer> tracer;
  nostd::shared_ptr<Propagator> propagator;  // Null for the global one.
};

class Span final : public TraceSpan {
 public:
  // The span that `context` has already.
  Span(const Sources& sources, const context::Context& context)
      : sources_(sources), span_(trace::GetSpan(context)), context_(context) {}
  // A new one, under that.
  Span(const Sources& sources, context::Context parent, absl::string_view name,
       Kind kind, const SpanAttributes& attributes)
      : sources_(sources) {
    trace::StartSpanOptions options;
    options.kind = kind == Kind::kClient ? trace::SpanKind::kClient
                                         : trace::SpanKind::kInternal;
    options.parent = parent;
    span_ = sources.tracer->StartSpan(TextOf(name), Attributes(attributes),
                                      options);
    context_ = trace::SetSpan(parent, span_);
  }

  bool is_recording() const override { return span_->IsRecording(); }
  bool drops_children() const override {
    const trace::SpanContext span = span_->GetContext();
    return span.IsValid() && !span.IsSampled();
  }
  std::unique_ptr<TraceSpan> StartChild(absl::string_view name, Kind kind,
                                        SpanAttributes attributes) override {
    const StaticsInUse statics;
    if (!statics) return std::make_unique<NoSpan>();
    // If this context has no span, OpenTelemetry would take the thread's.
    const auto token = context::RuntimeContext::Attach(context_);
    return std::make_unique<Span>(sources_, context_, name, kind, attributes);
  }
  void Set(SpanAttributes attributes) override {
    for (const SpanAttribute& each : attributes) {
      span_->SetAttribute(TextOf(each.key), Attributes::ValueOf(each));
    }
  }
  void AddEvent(absl::string_view name, SpanAttributes attributes) override {
    span_->AddEvent(TextOf(name), Attributes(attributes));
  }
  void SetError(absl::string_view description) override {
    span_->SetStatus(trace::StatusCode::kError, TextOf(description));
  }
  void End() override { span_->End(); }

  void Inject(SetHeader set) override {
    const StaticsInUse statics;
    if (!statics) return;
    HeaderWriter writer(set);
    sources_.CurrentPropagator()->Inject(writer, context_);
  }
  void RunAsCurrent(absl::FunctionRef<void()> task) override {
    const StaticsInUse statics;
    if (!statics) return task();
    const auto token = context::RuntimeContext::Attach(context_);
    task();
  }

 private:
  const Sources& sources_;
  nostd::shared_ptr<trace::Span> span_;
  context::Context context_;
};

// Notes whether anyone asks for its context. It says that its trace is not
// sampled, so that a span which is started under it is dropped.
class SpySpan final : public trace::DefaultSpan {
 public:
  SpySpan()
      : DefaultSpan({trace::TraceId(kTraceId), trace::SpanId(kSpanId),
                     trace::TraceFlags(), /*is_remote=*/false}) {}

  trace::SpanContext GetContext() const noexcept override {
    was_asked = true;
    return DefaultSpan::GetContext();
  }

  mutable bool was_asked = false;

 private:
  static constexpr std::array<uint8_t, 16> kTraceId{1};
  static constexpr std::array<uint8_t, 8> kSpanId{1};
};

class OpenTelemetryTracer final : public Tracer {
 public:
  explicit OpenTelemetryTracer(Sources sources) : sources_(std::move(sources)) {
    StaticsInUse::WatchForExit();
  }

  std::unique_ptr<TraceSpan> StartSpan(absl::string_view name,
                                       SpanAttributes attributes,
                                       const Headers& headers) override {
    const StaticsInUse statics;
    if (!statics) return std::make_unique<NoSpan>();
    context::Context parent = context::RuntimeContext::GetCurrent();
    if (!headers.empty() && !parent.HasKey(trace::kSpanKey)) {
      parent =
          sources_.CurrentPropagator()->Extract(HeaderReader(headers), parent);
    }
    return std::make_unique<Span>(sources_, std::move(parent), name,
                                  TraceSpan::Kind::kClient, attributes);
  }

  std::unique_ptr<TraceSpan> Current() override {
    const StaticsInUse statics;
    if (!statics) return std::make_unique<NoSpan>();
    return std::make_unique<Span>(sources_,
                                  context::RuntimeContext::GetCurrent());
  }

  bool IsTracing(absl::FunctionRef<void()> task) override {
    const StaticsInUse statics;
    if (!statics) return false;
    const auto spy = std::make_shared<SpySpan>();
    const trace::Scope scope{
        nostd::shared_ptr<trace::Span>(std::shared_ptr<trace::Span>(spy))};
    task();
    return spy->was_asked;
  }

 private:
  const Sources sources_;
};

}  // namespace internal::otel

// Gives each call a span, under the span that is current when the call is made,
// and each of its attempts a span under that. Every attempt sends its own
// context through `propagator`, or through the global one if that is null.
// docs/observing.md lists the attributes and events.
//
//   options.AddObserver(NewOpenTelemetryTracer(*tracer_provider));
//
// Options have one tracer, so a second takes the place of the first.
inline std::shared_ptr<Observer> NewOpenTelemetryTracer(
    opentelemetry::trace::TracerProvider& provider,
    opentelemetry::nostd::shared_ptr<
        opentelemetry::context::propagation::TextMapPropagator>
        propagator = {}) {
  return std::make_shared<internal::otel::OpenTelemetryTracer>(
      internal::otel::Sources{provider.GetTracer("grpc-retry"),
                              std::move(propagator)});
}

}  // namespace grpc_retry

#endif  // GRPC_RETRY_OPENTELEMETRY_TRACER_H_
