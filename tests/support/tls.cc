#include "tests/support/tls.h"

#include <string>

#include "tests/support/process.h"

namespace grpc_retry::test {
namespace {

// A fresh key and certificate for "echo.test" and "localhost", in one PEM text.
const std::string& Pem() {
  static const Output made = RunShell(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "
      "-nodes -subj /CN=echo.test -addext "
      "subjectAltName=DNS:echo.test,DNS:localhost "
      "-keyout /dev/stdout -out /dev/stdout 2>/dev/null");
  Require(made.exit_code == 0, "making a certificate with openssl");
  return made.text;
}

}  // namespace

std::shared_ptr<grpc::ServerCredentials> ServerTls() {
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({Pem(), Pem()});
  return grpc::SslServerCredentials(options);
}

std::shared_ptr<grpc::ChannelCredentials> ClientTls() {
  return grpc::SslCredentials({Pem(), "", ""});
}

}  // namespace grpc_retry::test
