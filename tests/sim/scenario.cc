#include "tests/sim/scenario.h"

#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/sim/checked_call.h"

namespace grpc_retry::sim {
namespace {

class Scenario {
 public:
  Scenario(uint64_t seed, World::History history)
      : world_(seed, history),
        random_(world_.random()),
        channel_(world_),
        traffic_{random_.Pick({1, 3}), random_.Pick({10, 50, 50, 90})},
        // An adaptive delay needs 50 answers before it hedges.
        calls_left_(random_.OneIn(8) ? 200 : 30),
        calls_between_reloads_(random_.Pick({15, 60, 1000})),
        connection_drops_(random_.OneIn(2)) {}

  ScenarioResult Run() {
    world_.Schedule(world_.now(), [this] { Arrive(); });
    world_.Run();
    for (CheckedCall& call : calls_) {
      if (world_.failure() == nullptr) call.ExpectFinished();
    }
    return {tally_, world_.failure(), world_.history()};
  }

 private:
  void Arrive() {
    if (random_.OneIn(calls_between_reloads_)) channel_.Reload();
    if (connection_drops_ && random_.OneIn(10)) {
      After(PickMs(random_, {0, 1, 10}), [this] { DropConnection(); });
    }
    calls_.emplace_back(world_, static_cast<int>(calls_.size()), channel_,
                        traffic_, tally_);
    if (--calls_left_ == 0) return;
    After(PickMs(random_, {0, 0, 1, 10, 50, 300}), [this] { Arrive(); });
  }

  void DropConnection() {
    world_.Note("the connection drops");
    channel_.connection().Drop();
    After(PickMs(random_, {0, 10, 50, 400}), [this] {
      world_.Note("the connection is back");
      channel_.connection().Restore();
    });
  }

  void After(absl::Duration delay, Task task) {
    world_.Schedule(world_.now() + delay, std::move(task));
  }

  World world_;
  Random& random_;
  RandomChannel channel_;
  const CheckedCall::Traffic traffic_;
  int calls_left_;
  const int calls_between_reloads_;
  const bool connection_drops_;
  Tally tally_;
  std::deque<CheckedCall> calls_;
};

}  // namespace

ScenarioResult RunScenario(uint64_t seed, World::History history) {
  return Scenario(seed, history).Run();
}

std::string DescribeFailure(uint64_t seed) {
  const ScenarioResult result = RunScenario(seed, World::History::kOn);
  return absl::StrCat(result.history, "Seed ", seed, " breaks a promise: ",
                      absl::NullSafeStringView(result.broken_promise), "\n");
}

}  // namespace grpc_retry::sim
