#include "tests/sim/scripted_call.h"

#include <algorithm>
#include <utility>

#include "tests/sim/payload.h"

namespace grpc_retry::sim {

ScriptedCall::ScriptedCall(const Options& options, std::vector<Script> scripts,
                           internal::CallKind kind, Instant deadline)
    : scripts_(std::move(scripts)),
      transport_({scheduler_, *this, *this, kind, {}}, connection_),
      call_({ConfigFor(options), kind, deadline, scheduler_.Now()}, scheduler_,
            transport_, *this) {}

void ScriptedCall::Run() {
  call_.Start({});
  call_.Receive({nullptr, /*wants_headers=*/true, /*wants_message=*/true,
                 /*wants_status=*/true});
  world_.Run();
}

CallSummary ScriptedCall::summary() const {
  CallSummary unfinished;
  unfinished.status = {grpc::UNKNOWN, "the call has not ended"};
  return scope_->record().summary.value_or(unfinished);
}

internal::CallConfig ScriptedCall::ConfigFor(const Options& options) const {
  const auto settings =
      std::make_shared<internal::Settings>(internal::Settings::Of(options));
  return {internal::RuleSource(settings).Current(),
          scope_,
          settings->FindRule("/s/m"),
          {}};
}

Script ScriptedCall::ScriptFor(int attempt) {
  return scripts_[std::min<size_t>(attempt, scripts_.size()) - 1];
}

grpc::ByteBuffer ScriptedCall::MessageFor(int attempt, int index) {
  return Payload{attempt, index}.ToBytes();
}

void ScriptedCall::OnStart(int /*attempt*/,
                           const internal::Request& /*request*/,
                           Instant /*deadline*/) {
  starts_.push_back(absl::ToDoubleMilliseconds(world_.now().since_origin()));
}

void ScriptedCall::Deliver(const internal::Batch& /*batch*/,
                           const internal::Answer& answer) {
  for (const auto& [key, value] : answer.headers->metadata) headers_of_ = value;
}

}  // namespace grpc_retry::sim
