#include "tests/sim/random_channel.h"

#include <utility>

#include "tests/sim/payload.h"
#include "tests/sim/random_server.h"

namespace grpc_retry::sim {

class RandomChannel::Relay final : public Observer {
 public:
  explicit Relay(RandomChannel& channel) : channel_(channel) {}

  void OnAttemptEnd(absl::string_view method,
                    const AttemptRecord& attempt) override {
    channel_.running_call_->OnAttemptEnd(method, attempt);
  }
  void OnCallEnd(absl::string_view method, const CallSummary& call) override {
    channel_.running_call_->OnCallEnd(method, call);
  }

 private:
  RandomChannel& channel_;
};

RandomChannel::RandomChannel(World& world)
    : world_(world), random_(world.random()), versions_(1) {
  Reload();
  source_ = publisher_.Subscribe();
  state_ = rules()->state;
  // The warning would go to standard error for most seeds.
  state_->warned_of_unhedged_call = true;
}

void RandomChannel::Reload() {
  world_.Note("the options are loaded");
  Options options;
  Version next;
  for (size_t method = 0; method < kMethods.size(); ++method) {
    next.rules[method] = DrawRule();
    options.SetMethodRule("s", kMethods[method].substr(3),
                          next.rules[method].rule);
  }
  DrawBudget(next, options);
  next.replay = {random_.Pick<size_t>({0, 600, 4 << 20, 4 << 20}),
                 random_.Pick<size_t>({1500, 64 << 20, 64 << 20}),
                 &replay_bytes_};
  options.SetReplayLimits(next.replay.per_call, next.replay.per_channel);
  next.has_observer = random_.OneIn(6);
  if (next.has_observer) options.AddObserver(std::make_shared<Relay>(*this));
  versions_.push_back(std::move(next));
  publisher_.Publish(internal::Settings::Of(options));
}

void RandomChannel::DrawBudget(Version& version, Options& options) {
  const BudgetModel& previous = versions_.back().budget;
  if (random_.OneIn(4)) {
    const int max_tokens = random_.Pick({3, 10, 40});
    const int refund = random_.Pick({125, 500, 2000});
    options.SetBudget(Budget::Tokens(max_tokens, refund / 1000.0));
    version.budget = BudgetModel::Tokens(max_tokens, refund, previous);
  } else if (random_.OneIn(3)) {
    const double share = random_.Pick({0.0, 0.125, 0.5, 1.0});
    const double floor = random_.Pick({0.0, 1.0, 4.0});
    options.SetBudget(Budget::Ratio(share, floor));
    version.budget = BudgetModel::Ratio(share, floor, previous);
  }
}

KnownRule RandomChannel::DrawRule() {
  KnownRule known;
  known.delays = Backoff(PickMs(random_, {0, 1, 10, 10, 50}),
                         absl::Milliseconds(400), random_.Pick({1, 2}));
  if (random_.OneIn(4)) known.delays = FullJitter(known.delays);
  known.max_tries = random_.Pick({1, 2, 3, 4, 5, 8});
  if (random_.OneIn(5)) known.max_elapsed = PickMs(random_, {10, 50, 200});

  Rule& rule = known.rule;
  rule.policy =
      MaxTries(MaxElapsed(known.delays, known.max_elapsed), known.max_tries);
  if (random_.OneIn(6)) {
    rule.retry_if = [](const grpc::Status& status, const Trailers&) {
      return status.error_code() == grpc::UNAVAILABLE ||
             status.error_code() == grpc::ABORTED;
    };
  }
  if (random_.OneIn(4)) rule.max_server_delay = absl::Milliseconds(50);
  if (random_.OneIn(4)) rule.timeout = PickMs(random_, {10, 50, 200, 1000});
  if (random_.OneIn(4)) rule.attempt_timeout = PickMs(random_, {1, 10, 50});
  if (random_.OneIn(3)) {
    rule.wait_for_connection = PickMs(random_, {10, 100, 10000});
  }
  if (random_.OneIn(3)) {
    Hedging& hedging = rule.hedging.emplace();
    hedging.max_attempts = random_.Pick({2, 3, 5});
    hedging.delay = PickMs(random_, {0, 1, 10, 20});
    if (random_.OneIn(2)) hedging.max_extra_load = random_.Pick({0.125, 0.5});
  }
  rule.at_most_once = random_.OneIn(8);
  if (random_.OneIn(4)) {
    rule.before_retry = [this](std::unique_ptr<NextAttempt> next) {
      running_call_->BeforeRetry(std::move(next));
    };
  }
  if (random_.OneIn(2)) rule.resume = ResumeAfterLastPayload();
  return known;
}

}  // namespace grpc_retry::sim
