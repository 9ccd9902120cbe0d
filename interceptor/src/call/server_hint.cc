#include "interceptor/src/call/server_hint.h"

#include <cstdint>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "proto/grpc_retry/v1/status.pb.h"

namespace grpc_retry::internal {
namespace {

constexpr ServerHint kStop = {ServerHint::Kind::kStop, absl::ZeroDuration()};

ServerHint FromPushback(absl::string_view text) {
  int64_t milliseconds = 0;
  if (!absl::SimpleAtoi(text, &milliseconds) || milliseconds < 0) return kStop;
  return {ServerHint::Kind::kPushback, absl::Milliseconds(milliseconds)};
}

ServerHint FromRetryInfo(const std::string& bytes) {
  v1::RetryInfo info;
  if (!info.ParseFromString(bytes)) return kStop;
  if (!info.has_retry_delay()) return {};
  const v1::RetryInfo::Delay& delay = info.retry_delay();
  if (delay.seconds() < 0 || delay.nanos() < 0) return kStop;
  return {ServerHint::Kind::kRetryInfo,
          absl::Seconds(delay.seconds()) + absl::Nanoseconds(delay.nanos())};
}

}  // namespace

ServerHint ReadServerHint(const grpc::Status& status,
                          const Trailers& trailers) {
  const auto pushback = trailers.find(kPushbackKey);
  if (pushback != trailers.end()) {
    return FromPushback({pushback->second.data(), pushback->second.size()});
  }
  // Details need not be a google.rpc.Status at all.
  v1::StatusDetails details;
  if (!details.ParseFromString(status.error_details())) return {};
  for (const v1::StatusDetails::Detail& detail : details.details()) {
    if (absl::EndsWith(detail.type_url(), "/google.rpc.RetryInfo")) {
      return FromRetryInfo(detail.value());
    }
  }
  return {};
}

}  // namespace grpc_retry::internal
