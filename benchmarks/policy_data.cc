// Prints the data for the plots of docs/policies.md, as CSV.
#include <iostream>

#include "tests/core/contention.h"

int main() {
  using absl::Milliseconds;
  using namespace grpc_retry;

  const absl::Duration base = Milliseconds(100);
  const absl::Duration cap = Milliseconds(3200);
  const Policy backoff = Backoff(base, cap, 2);
  testkit::SeededRandom random(1);
  for (int call = 0; call < 40; ++call) {
    for (const auto& [name, policy] : std::vector<test::Strategy>{
             {"Constant", Constant(Milliseconds(1000))},
             {"Backoff", backoff},
             {"AdaptiveBackoff", AdaptiveBackoff(base, cap)},
             {"FullJitter", FullJitter(backoff)},
             {"EqualJitter", EqualJitter(backoff)},
             {"SpreadJitter 0.2", SpreadJitter(backoff, 0.2)},
             {"AddedJitter 0.5 s", AddedJitter(backoff, Milliseconds(500))},
             {"Decorrelated", Decorrelated(base, cap)},
             {"ErrorCountBackoff",
              ErrorCountBackoff(2, base, cap, 1).policy()}}) {
      int attempt = 0;
      for (const absl::Duration delay : testkit::Delays(policy, 8, random)) {
        std::cout << "delay," << name << "," << ++attempt << ","
                  << absl::ToDoubleSeconds(delay) << "\n";
      }
    }
  }
  for (const auto& [name, policy] : test::ContentionStrategies()) {
    for (int clients = 10; clients <= 100; clients += 10) {
      const test::Contention mean = test::SimulateContention(policy, clients);
      std::cout << "writes," << name << "," << clients << "," << mean.writes
                << "\ntime," << name << "," << clients << ","
                << absl::ToDoubleSeconds(mean.time) << "\n";
    }
  }
}
