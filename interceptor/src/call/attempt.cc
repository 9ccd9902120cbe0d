#include "interceptor/src/call/attempt.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace grpc_retry::internal {
namespace {

// gRPC strips the second of these unless its own retries are off.
constexpr const char* kAttemptHeaders[] = {"x-retry-attempt",
                                           "grpc-previous-rpc-attempts"};

Metadata Copy(const Trailers& received) {
  Metadata copy;
  for (const auto& [key, value] : received) {
    copy.emplace_hint(copy.end(), std::string(key.data(), key.size()),
                      std::string(value.data(), value.size()));
  }
  return copy;
}

}  // namespace

Attempt::Attempt(const Setup& setup)
    : listener_(setup.listener),
      origin_(setup.origin),
      ticket_(setup.ticket),
      lease_(setup.loop, EventLoop::Lease::Purpose::kAttempt),
      time_allowed_(setup.timeout),
      timeout_(setup.loop) {
  origin_.Configure(context_);
  context_.set_deadline(absl::ToChronoTime(setup.deadline));
  context_.set_credentials(setup.opening.credentials);
  const bool first = ticket_.number == 1;
  for (const auto& [key, value] : setup.opening.metadata) {
    // A proxy may have passed on the count from its own caller.
    if (first || (key != kAttemptHeaders[0] && key != kAttemptHeaders[1])) {
      context_.AddMetadata(key, value);
    }
  }
  if (!first) {
    for (const char* key : kAttemptHeaders) {
      context_.AddMetadata(key, absl::StrCat(ticket_.number - 1));
    }
  }
}

void Attempt::StartTimeout() {
  if (fate_ != Fate::kRunning || time_allowed_ == absl::InfiniteDuration()) {
    return;
  }
  timeout_.Set(std::exchange(time_allowed_, absl::InfiniteDuration()),
               [this] { Stop(Fate::kTimedOut); });
}

Headers Attempt::CopyHeaders() {
  return {headers_, Copy(context_.GetServerInitialMetadata()),
          Share(context_.c_call())};
}

Reply Attempt::CopyReply() {
  return {CopyHeaders(), status_, Copy(context_.GetServerTrailingMetadata()),
          context_.debug_error_string()};
}

void Attempt::ReceiveHeaders(bool ok) {
  if (!ok) return;
  headers_ = origin_.IsTrailersOnly(context_) ? Headers::Kind::kTrailersOnly
                                              : Headers::Kind::kFromServer;
  if (has_headers()) listener_.OnHeaders(*this);
}

bool Attempt::ReceiveMessage(grpc::ByteBuffer& message) {
  if (fate_ != Fate::kRunning) return true;
  timeout_.Cancel();
  headers_ = Headers::Kind::kFromServer;
  return listener_.OnMessage(*this, message);
}

void Attempt::End() {
  // Even if the server answered meanwhile: its messages were not passed on.
  if (fate_ == Fate::kTimedOut) {
    status_ = {grpc::DEADLINE_EXCEEDED, "the attempt timed out"};
  }
  listener_.OnEnd(*this);
}

void Attempt::Stop(Fate fate) {
  fate_ = fate;
  timeout_.Cancel();
  context_.TryCancel();
  ResumeReading();
}

}  // namespace grpc_retry::internal
