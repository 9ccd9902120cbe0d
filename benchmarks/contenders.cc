#include "benchmarks/contenders.h"

#include <optional>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "grpc_retry/grpc_retry.h"
#include "grpcpp/grpcpp.h"
#include "tests/support/echo.pb.h"
#include "tests/support/process.h"

namespace grpc_retry::bench {
namespace {

namespace experimental = grpc::experimental;

class Idle final : public experimental::Interceptor {
  void Intercept(experimental::InterceptorBatchMethods* batch) override {
    batch->Proceed();
  }
};

class IdleFactory final
    : public experimental::ClientInterceptorFactoryInterface {
  experimental::Interceptor* CreateClientInterceptor(
      experimental::ClientRpcInfo* /*info*/) override {
    return new Idle;
  }
};

Options OptionsFor(const std::string& config, Feature feature) {
  Options options = ParseConfig(config).value();
  Rule rule(MaxTries(Constant(absl::Milliseconds(2)), 5));
  switch (feature) {
    case Feature::kPlain:
    case Feature::kTimeout:
      break;
    case Feature::kHedging:
      return Hedged({2, absl::Seconds(60), std::nullopt});
    case Feature::kAttemptTimeout:
      rule.attempt_timeout = absl::Seconds(60);
      return rule;
    case Feature::kResumeHook:
      rule.resume = Resume<echo::Note, echo::Note>(
          [](const echo::Note& /*message*/, echo::Note& next) {
            next.set_number(next.number() - 1);
            return Verdict::kDeliver;
          });
      return rule;
    case Feature::kEarlyCommit:
      options.SetReplayLimits(1, 64 << 20);
      break;
  }
  return options;
}

// Goes on for as long as a channel has the counters.
void ScrapeEverySecond(const std::weak_ptr<Counters>& watched) {
  std::thread([watched] {
    for (;; absl::SleepFor(absl::Seconds(1))) {
      const std::shared_ptr<Counters> counters = watched.lock();
      if (counters == nullptr) return;
      PrometheusText(*counters);
    }
  }).detach();
}

std::shared_ptr<grpc::Channel> MakeChannel(absl::string_view contender,
                                           const std::string& address,
                                           const std::string& config,
                                           Feature feature) {
  const auto credentials = grpc::InsecureChannelCredentials();
  grpc::ChannelArguments arguments;
  if (absl::ConsumeSuffix(&contender, "-lean")) {
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  }
  if (feature == Feature::kEarlyCommit) {
    arguments.SetInt(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, 1);
  }
  if (contender == "built-in") arguments.SetServiceConfigJSON(config);
  if (contender == "built-in" || contender == "bare") {
    return grpc::CreateCustomChannel(address, credentials, arguments);
  }
  if (contender == "idle") {
    std::vector<
        std::unique_ptr<experimental::ClientInterceptorFactoryInterface>>
        factories;
    factories.push_back(std::make_unique<IdleFactory>());
    return experimental::CreateCustomChannelWithInterceptors(
        address, credentials, arguments, std::move(factories));
  }
  Options options = OptionsFor(config, feature);
  if (contender == "ours-watched") {
    options.SetBudget(Budget::Ratio(0.1, 10))
        .AddObserver(std::make_shared<Counters>());
  } else if (contender == "ours-counted") {
    const auto counters = std::make_shared<Counters>();
    options.AddObserver(counters);
    ScrapeEverySecond(counters);
#ifdef GRPC_RETRY_HAS_OPENTELEMETRY
  } else if (contender == "ours-traced") {
    options.AddObserver(NewTracerThatNeverSamples());
#endif
  } else if (contender == "preset") {
    options = RecommendedOptions().SetIdempotent();
  } else if (contender == "undeclared") {
    options = RecommendedOptions();
  } else if (contender == "standby") {
    static const auto* const dead = new test::ReservedPort;
    return CreateChannel(
        dead->address(), credentials,
        RecommendedOptions().SetIdempotent().SetFailover({address}));
  } else {
    test::Require(contender == "ours",
                  "knowing the contender " + std::string(contender));
  }
  return CreateChannel(address, credentials, options, arguments);
}

}  // namespace

std::string ServiceConfig(const std::string& first_delay,
                          const std::string& longest_delay,
                          const std::string& more) {
  return absl::StrFormat(
      R"({"methodConfig": [{%s "name": [{}], "retryPolicy": {"maxAttempts": 5,
          "initialBackoff": "%s", "maxBackoff": "%s", "backoffMultiplier": 2,
          "retryableStatusCodes": ["UNAVAILABLE"]}}]})",
      more, first_delay, longest_delay);
}

std::shared_ptr<grpc::Channel> Connect(const std::string& contender,
                                       const std::string& address,
                                       const std::string& config) {
  return MakeChannel(contender, address, config, Feature::kPlain);
}

std::shared_ptr<grpc::Channel> Connect(const std::string& contender,
                                       const std::string& address,
                                       Feature feature) {
  const std::string more =
      feature == Feature::kTimeout ? R"("timeout": "60s",)" : "";
  return MakeChannel(contender, address,
                     ServiceConfig("0.002s", "0.002s", more), feature);
}

}  // namespace grpc_retry::bench
