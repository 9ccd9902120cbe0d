// Channels that retry, under unchanged stubs.
//
//   auto stub = Store::NewStub(
//       CreateChannel("store:443", credentials, DefaultPolicy()));
//
// A process must not fork after its first call through one of these.
#ifndef GRPC_RETRY_CHANNEL_H_
#define GRPC_RETRY_CHANNEL_H_

#include <memory>
#include <string>

#include "grpc_retry/live_options.h"
#include "grpc_retry/options.h"
#include "grpcpp/channel.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/support/channel_arguments.h"
#include "grpcpp/support/client_interceptor.h"

namespace grpc_retry {

// Like grpc::CreateCustomChannel, with retries.
//
// If `options` came from a config, gRPC gets the parts of it that this library
// does not enforce. A service config in `arguments` then takes its place, less
// those same parts, so that attempts never multiply.
std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    Options options, const grpc::ChannelArguments& arguments = {});
std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    const LiveOptions& options, const grpc::ChannelArguments& arguments = {});

// For a channel that has other interceptors too. Those before this one, and a
// global one, see each call once, with typed messages. Those after it see each
// attempt, with typed messages only on one that is the caller's own call. Both
// may run on shared threads, where blocking holds up other calls. Use a factory
// for one channel only.
std::unique_ptr<grpc::experimental::ClientInterceptorFactoryInterface>
NewInterceptorFactory(Options options);
std::unique_ptr<grpc::experimental::ClientInterceptorFactoryInterface>
NewInterceptorFactory(const LiveOptions& options);

}  // namespace grpc_retry

#endif  // GRPC_RETRY_CHANNEL_H_
