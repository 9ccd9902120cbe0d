#include "interceptor/src/transport/grpc_attempt.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "interceptor/src/transport/addresses.h"
#include "interceptor/src/transport/timespec.h"

namespace grpc_retry::internal {
namespace {

// gRPC strips the second of these unless its own retries are off.
constexpr const char* kAttemptHeaders[] = {"x-retry-attempt",
                                           "grpc-previous-rpc-attempts"};

}  // namespace

GrpcAttempt::GrpcAttempt(const Setup& setup)
    : factory_(setup.factory),
      scheduler_(setup.scheduler),
      listener_(setup.listener),
      lease_(setup.scheduler.loop(), EventLoop::Lease::Purpose::kAttempt) {
  factory_->Configure(context_);
  context_.set_deadline(ToTimespec(setup.deadline));
  context_.set_credentials(setup.request.credentials);
  const bool first = setup.number == 1;
  for (const auto& [key, value] : setup.request.metadata) {
    // A proxy may have passed on the count from its own caller.
    if (first || (key != kAttemptHeaders[0] && key != kAttemptHeaders[1])) {
      context_.AddMetadata(key, value);
    }
  }
  if (first) return;
  for (const char* key : kAttemptHeaders) {
    context_.AddMetadata(key, absl::StrCat(setup.number - 1));
  }
}

Headers GrpcAttempt::CopyHeaders() {
  return {headers_, CopyMetadata(context_.GetServerInitialMetadata()),
          Share(context_.c_call())};
}

Reply GrpcAttempt::CopyReply() {
  return {CopyHeaders(), status_,
          CopyMetadata(context_.GetServerTrailingMetadata()),
          context_.debug_error_string()};
}

std::string GrpcAttempt::Peer(const grpc::Status& status) {
  return PeerOf(context_.c_call(), status, context_);
}

void GrpcAttempt::ReceiveHeaders(bool ok) {
  if (!ok) return;
  headers_ = factory_->IsTrailersOnly(context_) ? Headers::Kind::kTrailersOnly
                                                : Headers::Kind::kFromServer;
  if (headers_ == Headers::Kind::kFromServer) listener_.OnHeaders(*this);
}

void GrpcAttempt::ReceiveMessage(grpc::ByteBuffer& message) {
  headers_ = Headers::Kind::kFromServer;
  listener_.OnMessage(*this, message);
  message.Clear();
}

void GrpcAttempt::End() {
  const StatusSource source = SourceOf(context_.c_call(), status_, context_,
                                       [&] { return factory_->target(); });
  listener_.OnEnd(*this, {status_, context_.GetServerTrailingMetadata(),
                          factory_->has_parent(), source, start_failed_});
}

}  // namespace grpc_retry::internal
