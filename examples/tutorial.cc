// The program of docs/tutorial.md. Each step has a server of its own, which
// fails the first attempt at each method, and checks what the tutorial says.
#include <iostream>

#include "absl/strings/match.h"
#include "examples/store.grpc.pb.h"
#include "grpc_retry/grpc_retry.h"
#include "grpc_retry/testkit/scripted_server.h"
#include "grpcpp/grpcpp.h"

namespace {

using store::Store;

constexpr char kGet[] = "/store.Store/Get";
constexpr char kAppend[] = "/store.Store/Append";

class Step {
 public:
  Step() {
    for (const char* method : {kGet, kAppend}) {
      server.On(method).Fail(grpc::UNAVAILABLE).Answer(store::Item());
    }
  }

  bool CallFailsOnABareChannel() {
    auto stub = Store::NewStub(grpc::CreateChannel(address, credentials));
    return !Get(*stub);
  }

  bool ReadIsRetriedAndWriteIsNot() {
    grpc_retry::Options options = grpc_retry::RecommendedOptions();
    options.SetIdempotent("store.Store", "Get");
    auto stub = Store::NewStub(
        grpc_retry::CreateChannel(address, credentials, options));
    if (!Get(*stub)) return false;

    grpc::ClientContext context;
    const grpc::Status status = stub->Append(&context, item, &reply);
    const auto summary = grpc_retry::SummaryOf(context);
    if (!status.ok() && (!summary || summary->may_have_run)) {
      std::cout << "The item may have been appended.\n";
    }
    return summary && summary->may_have_run && server.attempts(kAppend) == 1;
  }

  bool WriteWithAKeyIsRetried() {
    grpc_retry::Options options = grpc_retry::RecommendedOptions();
    options.Amend("store.Store", "Append",
                  [](grpc_retry::Rule& rule) { rule.idempotency_key = true; });
    options.SetIdempotent("store.Store", "Append");
    auto stub = Store::NewStub(
        grpc_retry::CreateChannel(address, credentials, options));
    grpc::ClientContext context;
    const grpc::Status status = stub->Append(&context, item, &reply);
    const auto attempts = server.received(kAppend);
    return status.ok() && attempts.size() == 2 &&
           !attempts[0].Header("idempotency-key").empty() &&
           attempts[0].Header("idempotency-key") ==
               attempts[1].Header("idempotency-key");
  }

  bool ConfigFileAndMetricShowTheRetry() {
    const auto counters = std::make_shared<grpc_retry::Counters>();
    const auto live = grpc_retry::LiveOptions::Watch(
        "examples/tutorial.json", grpc_retry::Options().AddObserver(counters));
    if (!live.ok()) {
      std::cerr << live.status() << "\n";
      return false;
    }
    auto stub =
        Store::NewStub(grpc_retry::CreateChannel(address, credentials, *live));
    grpc::ClientContext context;
    if (!Get(*stub) || !stub->Append(&context, item, &reply).ok()) return false;

    const std::string page = grpc_retry::PrometheusText(*counters);
    return absl::StrContains(
        page,
        R"(attempts_total{grpc_method="store.Store/Get",kind="retry"} 1)");
  }

 private:
  bool Get(Store::Stub& stub) {
    grpc::ClientContext context;
    return stub.Get(&context, item, &reply).ok();
  }

  grpc_retry::testkit::ScriptedServer server;
  const std::string address = server.address();
  const std::shared_ptr<grpc::ChannelCredentials> credentials =
      grpc::InsecureChannelCredentials();
  store::Item item;
  store::Item reply;
};

}  // namespace

int main() {
  using Claim = std::pair<const char*, bool (Step::*)()>;
  for (const auto& [claim, check] :
       {Claim("On a bare channel, the read fails.",
              &Step::CallFailsOnABareChannel),
        Claim("The read is retried, and the write is not.",
              &Step::ReadIsRetriedAndWriteIsNot),
        Claim("With a key, the write is retried too.",
              &Step::WriteWithAKeyIsRetried),
        Claim("Under the config file, a metric counts the retry.",
              &Step::ConfigFileAndMetricShowTheRetry)}) {
    Step step;
    const bool holds = (step.*check)();
    std::cout << (holds ? "" : "NOT SO: ") << claim << "\n";
    if (!holds) return 1;
  }
}
