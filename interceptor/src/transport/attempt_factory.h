#ifndef GRPC_RETRY_SRC_TRANSPORT_ATTEMPT_FACTORY_H_
#define GRPC_RETRY_SRC_TRANSPORT_ATTEMPT_FACTORY_H_

#include <memory>
#include <string>

#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/generic/generic_stub.h"
#include "interceptor/src/transport/connection_watcher.h"
#include "interceptor/src/transport/route_pool.h"

namespace grpc_retry::internal {

// Makes calls like the caller's, past this interceptor. The bridge implements
// it. It keeps the channel alive, and needs nothing of the caller's context.
class AttemptFactory {
 public:
  virtual ~AttemptFactory() = default;

  virtual grpc::Channel& channel() = 0;
  // Null for a channel that never connects: in process, on a descriptor or
  // lame.
  virtual ConnectionWatcher* connection() = 0;
  virtual bool has_parent() const = 0;
  // As gRPC reports it. Empty for a channel that never connects.
  virtual std::string target() = 0;

  virtual RoutePool& routes() = 0;
  // The same calls on another channel. This must outlive the result.
  virtual std::shared_ptr<AttemptFactory> On(
      RouteId route, std::shared_ptr<grpc::Channel> channel) = 0;

  // Gives a new context the caller's settings, such as its authority and its
  // parent call, but no metadata, credentials or deadline.
  virtual void Configure(grpc::ClientContext& context) const = 0;

  virtual std::unique_ptr<grpc::GenericClientAsyncResponseReader> PrepareUnary(
      grpc::ClientContext& context, const grpc::ByteBuffer& request,
      grpc::CompletionQueue* queue) = 0;
  virtual std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareStream(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) = 0;
  // A stream that no interceptor sees, and that does not hold the channel.
  virtual std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareUnseen(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) = 0;

  // Whether a call's headers arrived only because it ended.
  virtual bool IsTrailersOnly(grpc::ClientContext& context) const = 0;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_ATTEMPT_FACTORY_H_
