// Retries a write when Envoy says that it never reached a backend. The preset
// cannot assume that by itself, since only you know which proxy is there.
#include <atomic>
#include <iostream>

#include "absl/strings/match.h"
#include "examples/local_server.h"

namespace {

using grpc_retry::Advice;

// A handler may pass on this very text from a call of its own. Envoy adds the
// header below to every reply of a backend's, so its absence shows that Envoy
// is speaking. Do not use this with suppress_envoy_headers, or with handlers
// that send their headers early, since it is then not among the trailers.
bool NeverReachedABackend(const grpc::Status& status,
                          const grpc_retry::Trailers& trailers) {
  if (status.error_code() != grpc::UNAVAILABLE ||
      trailers.count("x-envoy-upstream-service-time") > 0) {
    return false;
  }
  const std::string text = status.error_message();
  // Envoy's own retry may follow an attempt that ran.
  if (absl::StrContains(text, "retried")) return false;
  return text == "no healthy upstream" ||
         (absl::StartsWith(text, "upstream connect error") &&
          (absl::StrContains(text, "connection failure") ||
           absl::StrContains(text, "connection timeout") ||
           absl::StrContains(text, "overflow")));
}

// Stands in for Envoy, which at first has no backend. The backend that then
// comes does the write, and fails with the same text.
class PretendedEnvoy final : public echo::Echo::Service {
 public:
  std::atomic<int> writes{0};

 private:
  grpc::Status Unary(grpc::ServerContext* context,
                     const echo::Note* /*request*/,
                     echo::Note* /*reply*/) override {
    if (++attempts_ > 1) {
      ++writes;
      context->AddTrailingMetadata("x-envoy-upstream-service-time", "3");
    }
    return {grpc::UNAVAILABLE, "no healthy upstream"};
  }

  std::atomic<int> attempts_{0};
};

}  // namespace

int main() {
  PretendedEnvoy envoy;
  const LocalServer server(envoy);

  grpc_retry::Options options = grpc_retry::RecommendedOptions();
  options.Amend("", "", [](grpc_retry::Rule& rule) {
    rule.retry_if = [](const grpc::Status& status,
                       const grpc_retry::Trailers& trailers) {
      return NeverReachedABackend(status, trailers)
                 ? Advice::Refused()
                 : Advice(status.error_code() == grpc::UNAVAILABLE);
    };
  });
  const auto stub = echo::Echo::NewStub(grpc_retry::CreateChannel(
      server.address(), grpc::InsecureChannelCredentials(), options));

  grpc::ClientContext context;
  const grpc_retry::CallScope scope(context);
  echo::Note reply;
  stub->Unary(&context, {}, &reply);
  std::cout << scope.record() << "The write ran " << envoy.writes << " time.\n";
  return envoy.writes == 1 ? 0 : 1;
}
