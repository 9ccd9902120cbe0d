// Channels that retry, under unchanged stubs.
//
//   auto stub = Store::NewStub(
//       CreateChannel("store:443", credentials, DefaultPolicy()));
#ifndef GRPC_RETRY_CHANNEL_H_
#define GRPC_RETRY_CHANNEL_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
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
// does not enforce. A service config in `arguments` is then merged with it,
// field by field, and attempts never multiply.
std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    Options options, const grpc::ChannelArguments& arguments = {});
std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    const LiveOptions& options, const grpc::ChannelArguments& arguments = {});

// The same with your own interceptors, which come before this one. Each sees a
// call once. Its messages are typed, except that gRPC gives only the bytes of a
// completion queue's unary request.
std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    Options options, const grpc::ChannelArguments& arguments,
    std::vector<
        std::unique_ptr<grpc::experimental::ClientInterceptorFactoryInterface>>
        interceptors);
std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    const LiveOptions& options, const grpc::ChannelArguments& arguments,
    std::vector<
        std::unique_ptr<grpc::experimental::ClientInterceptorFactoryInterface>>
        interceptors);

// Gives retries to a channel that someone else made, after any interceptors
// that it has. Call it before the channel's first call. It is ALREADY_EXISTS if
// the channel has this library already, and INVALID_ARGUMENT if the options
// have further targets.
//
// Steering, and the parts of a config that are passed on to gRPC, need
// CreateChannel. A method that the channel's own service config retries is left
// to gRPC, so that attempts never multiply.
absl::Status Attach(grpc::Channel& channel, Options options);
absl::Status Attach(grpc::Channel& channel, const LiveOptions& options);

// As Attach, for every channel of the process that does not have this library,
// now and later. Each keeps its own budget and health. Call it once, while no
// call is being made; it cannot be undone. It is ALREADY_EXISTS if the process
// has a global interceptor factory, as gRPC allows only one.
absl::Status InstallGlobally(Options options);
absl::Status InstallGlobally(const LiveOptions& options);

// For a channel with interceptors that must follow this one. Those before this
// one, and a global one, see each call once, as on a bare channel. Those after
// it see each attempt, with typed messages only on one that is the caller's own
// call. Both may run on shared threads, where blocking holds up other calls.
// Use a factory for one channel only, or as gRPC's global one.
std::unique_ptr<grpc::experimental::ClientInterceptorFactoryInterface>
NewInterceptorFactory(Options options);
std::unique_ptr<grpc::experimental::ClientInterceptorFactoryInterface>
NewInterceptorFactory(const LiveOptions& options);

}  // namespace grpc_retry

#endif  // GRPC_RETRY_CHANNEL_H_
