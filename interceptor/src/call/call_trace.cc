#include "interceptor/src/call/call_trace.h"

#include <cstdint>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "interceptor/src/base/target_name.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/options/method_descriptor.h"

namespace grpc_retry::internal {
namespace {

using Text = absl::string_view;

// A stream that stays open for a year must not grow its span without end.
constexpr int kMostEvents = 128;

// An exporter may drop a whole batch of spans for one text that is not UTF-8.
std::string ForExport(Text text) {
  constexpr size_t kLongest = 1000;
  text = text.substr(0, kLongest);
  return absl::c_all_of(text, absl::ascii_isprint) ? std::string(text)
                                                   : absl::CHexEscape(text);
}

// gRPC aborts the process on a header that HTTP/2 does not allow, so such a one
// is left out. As in gRFC A72, a propagator gives a binary value in Base64.
void SetTraceHeader(Text name, Text text, Metadata& metadata) {
  std::string key = absl::AsciiStrToLower(name);
  std::string value;
  const bool key_is_legal = !key.empty() && absl::c_all_of(key, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  });
  if (absl::EndsWith(key, "-bin")) {
    if (!absl::Base64Unescape(text, &value)) return;
  } else {
    if (!absl::c_all_of(text, absl::ascii_isprint)) return;
    value.assign(text.data(), text.size());
  }
  if (!key_is_legal) return;
  metadata.erase(key);
  metadata.emplace(std::move(key), std::move(value));
}

// `name` is a target or a peer.
void SetAddress(TraceSpan& span, Text address_key, Text port_key, Text name) {
  if (name.empty()) return;
  const HostAndPort address = SplitHostAndPort(name);
  if (address.port) span.Set({{port_key, *address.port}});
  span.Set({{address_key, ForExport(address.host)}});
}

void EndSpan(TraceSpan& span, const grpc::Status& status, Text target,
             Text peer) {
  const std::string code =
      Describe(static_cast<absl::StatusCode>(status.error_code()), "");
  span.Set(
      {{"rpc.response.status_code", code}, {"grpc.target", ForExport(target)}});
  SetAddress(span, "server.address", "server.port", target);
  SetAddress(span, "network.peer.address", "network.peer.port", peer);
  if (!status.ok()) {
    span.Set({{"error.type", code}});
    span.SetError(ForExport(status.error_message()));
  }
  span.End();
}

}  // namespace

CallTrace::CallTrace(Tracer& tracer, AttemptSpans whose, Text path,
                     const Metadata& metadata)
    : whose_(whose) {
  // A generic stub can make up any number of names, which a span's must not be.
  const bool is_known = IsKnownMethod(path);
  const Text method = absl::StripPrefix(path, "/");
  const Text name = is_known ? method : "grpc";
  if (whose == AttemptSpans::kGrpcs) {
    callers_ = tracer.Current();
    is_recording_ = !callers_->drops_children();
  } else {
    call_ = tracer.StartSpan(name,
                             {{"rpc.system.name", Text("grpc")},
                              {"rpc.method", is_known ? method : "_OTHER"}},
                             metadata);
    is_recording_ = call_->is_recording();
    if (is_recording_ && !is_known)
      call_->Set({{"rpc.method_original", ForExport(method)}});
  }
  if (is_recording_) name_ = std::string(name);
}

CallTrace::~CallTrace() {
  for (const auto& [number, span] : attempts_) span->End();
  if (call_ != nullptr) call_->End();
}

TraceSpan& CallTrace::StartAttempt(int number, Metadata& metadata) {
  if (whose_ == AttemptSpans::kGrpcs) {
    if (is_recording_ && number > 1) return call_span();
    return call_ != nullptr ? *call_ : *callers_;
  }
  if (is_recording_ &&
      (attempts_.empty() || attempts_.back().first != number)) {
    attempts_.emplace_back(
        number, call_->StartChild(
                    absl::StrCat("Attempt.", name_), TraceSpan::Kind::kClient,
                    {{"previous-rpc-attempts", int64_t{number - 1}},
                     {"transparent-retry", false}}));
  }
  // The attempts of a call that is not sampled all send the call's context.
  TraceSpan& span = is_recording_ ? *attempts_.back().second : *call_;
  span.Inject(
      [&](Text key, Text value) { SetTraceHeader(key, value, metadata); });
  return span;
}

void CallTrace::OnHeld(int next_attempt) {
  AddEvent("grpc_retry.hold", {{"grpc_retry.attempt", int64_t{next_attempt}}});
}

void CallTrace::OnAttemptEnd(const AttemptRecord& attempt) {
  const SpanAttribute number{"grpc_retry.attempt", int64_t{attempt.number}};
  const auto open = absl::c_find_if(attempts_, [&](const auto& each) {
    return each.first == attempt.number;
  });
  if (open != attempts_.end()) {
    TraceSpan& span = *open->second;
    span.Set({number, {"grpc_retry.hedge", attempt.hedge}});
    if (attempt.rejected) span.Set({{"grpc_retry.reply_rejected", true}});
    EndSpan(span, attempt.status, attempt.target, attempt.peer);
    attempts_.erase(open);
  }
  if (!attempt.redirect.empty()) {
    AddEvent("grpc_retry.redirect",
             {number, {"grpc.target", ForExport(attempt.redirect)}});
  }
  if (attempt.delay) {
    AddEvent(
        "grpc_retry.backoff",
        {number, {"grpc_retry.delay", absl::ToDoubleSeconds(*attempt.delay)}});
  }
}

void CallTrace::OnCallEnd(const CallSummary& call) {
  // gRPC's own span says all that there is to say of an uneventful call.
  if (call_ == nullptr && (call.stop_reason == StopReason::kSucceeded ||
                           call.stop_reason == StopReason::kPermanent ||
                           call.stop_reason == StopReason::kCancelled)) {
    return;
  }
  TraceSpan& span = call_span();
  span.Set({{"grpc_retry.stop_reason", StopReasonName(call.stop_reason)},
            {"grpc_retry.attempts", int64_t{call.attempts}},
            {"grpc_retry.rule", ForExport(call.rule)}});
  if (!call.status.ok())
    span.Set({{"grpc_retry.may_have_run", call.may_have_run}});
  EndSpan(span, call.status, call.target, call.peer);
  call_.reset();
}

TraceSpan& CallTrace::call_span() {
  if (call_ == nullptr) {
    call_ = callers_->StartChild(absl::StrCat("Retries.", name_),
                                 TraceSpan::Kind::kInternal, {});
  }
  return *call_;
}

void CallTrace::AddEvent(Text name, SpanAttributes attributes) {
  if (events_ == kMostEvents) return;
  ++events_;
  call_span().AddEvent(name, attributes);
}

}  // namespace grpc_retry::internal
