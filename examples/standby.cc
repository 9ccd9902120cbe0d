// Fails over from a primary to a standby, over mutual TLS. The standby gets the
// channel's credentials with no further code.
#include <iostream>

#include "examples/local_server.h"
#include "tests/support/process.h"

namespace {

class Named final : public echo::Echo::Service {
 public:
  explicit Named(const char* name) : name_(name) {}

 private:
  grpc::Status Unary(grpc::ServerContext* context,
                     const echo::Note* /*request*/,
                     echo::Note* reply) override {
    reply->set_text(name_);
    return context->auth_context()->IsPeerAuthenticated()
               ? grpc::Status::OK
               : grpc::Status(grpc::UNAUTHENTICATED, "who is calling?");
  }

  const char* const name_;
};

std::string WhoAnswers(echo::Echo::Stub& stub) {
  grpc::ClientContext context;
  echo::Note reply;
  const grpc::Status status = stub.Unary(&context, {}, &reply);
  std::cout << (status.ok() ? reply.text() + " answered"
                            : status.error_message())
            << std::endl;
  return reply.text();
}

}  // namespace

int main() {
  // One fresh key and certificate serve as the CA's, the servers' and the
  // client's.
  const std::string pem =
      grpc_retry::test::RunShell(
          "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "
          "-nodes -subj /CN=example -addext subjectAltName=IP:127.0.0.1 "
          "-keyout /dev/stdout -out /dev/stdout 2>/dev/null")
          .text;
  grpc::SslServerCredentialsOptions tls(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = pem;
  tls.pem_key_cert_pairs.push_back({pem, pem});
  Named first("The primary"), second("The standby");
  LocalServer primary(first, grpc::SslServerCredentials(tls));
  const LocalServer standby(second, grpc::SslServerCredentials(tls));

  const auto stub = echo::Echo::NewStub(grpc_retry::CreateChannel(
      primary.address(), grpc::SslCredentials({pem, pem, pem}),
      grpc_retry::RecommendedOptions()
          .SetIdempotent("echo.Echo")
          .SetFailover({standby.address()})
          .AddObserver(grpc_retry::NewLoggingObserver())));

  const std::string before = WhoAnswers(*stub);
  primary.Stop();
  return before == "The primary" && WhoAnswers(*stub) == "The standby" ? 0 : 1;
}
