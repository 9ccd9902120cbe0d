// Credentials for a server named "echo.test", whose key is made afresh.
#ifndef GRPC_RETRY_TESTS_SUPPORT_TLS_H_
#define GRPC_RETRY_TESTS_SUPPORT_TLS_H_

#include <memory>

#include "grpcpp/security/credentials.h"
#include "grpcpp/security/server_credentials.h"

namespace grpc_retry::test {

std::shared_ptr<grpc::ServerCredentials> ServerTls();
std::shared_ptr<grpc::ChannelCredentials> ClientTls();

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SUPPORT_TLS_H_
