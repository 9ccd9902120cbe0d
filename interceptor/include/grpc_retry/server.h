// For servers whose handlers make calls that are retried.
//
//   std::vector<std::unique_ptr<
//       grpc::experimental::ServerInterceptorFactoryInterface>> factories;
//   factories.push_back(NewServerInterceptorFactory());
//   builder.experimental().SetInterceptorCreators(std::move(factories));
#ifndef GRPC_RETRY_SERVER_H_
#define GRPC_RETRY_SERVER_H_

#include <memory>

#include "grpcpp/support/server_interceptor.h"

namespace grpc_retry {

// Keeps retries from multiplying along a chain of services. When a handler
// fails after a call of its own has given up on retrying, the reply tells its
// client not to retry, with the negative pushback of gRFC A6. A pushback that
// the handler has set is left as it is.
//
// A call is the handler's own if the handler makes it before returning, on its
// thread, or if its context came from ClientContext::FromServerContext.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>
NewServerInterceptorFactory();

}  // namespace grpc_retry

#endif  // GRPC_RETRY_SERVER_H_
