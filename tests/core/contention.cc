#include "tests/core/contention.h"

#include <cmath>
#include <map>
#include <random>

namespace grpc_retry::test {
namespace {

constexpr int kRuns = 100;

struct Client {
  Cursor cursor;
  std::optional<int> version_read;
};

Contention RunOnce(const Policy& policy, int count,
                   testkit::SeededRandom& random) {
  std::normal_distribution<double> normal(10, 2);
  const auto hop = [&] { return absl::Milliseconds(std::abs(normal(random))); };
  WaitOptions options;
  options.random = random;

  // When each client's next request reaches the row.
  std::multimap<absl::Duration, Client> arrivals;
  for (int i = 0; i < count; ++i) {
    arrivals.emplace(hop(), Client{Cursor(policy, options), std::nullopt});
  }
  Contention result;
  int version = 0;
  while (!arrivals.empty()) {
    auto next = arrivals.extract(arrivals.begin());
    Client& client = next.mapped();
    next.key() += hop();  // The reply.
    if (!client.version_read) {
      client.version_read = version;
    } else if (++result.writes; client.version_read == version) {
      ++version;
      result.time = next.key();
      continue;
    } else {
      client.version_read.reset();
      next.key() += client.cursor.Next().delay();
    }
    next.key() += hop();
    arrivals.insert(std::move(next));
  }
  return result;
}

}  // namespace

std::vector<Strategy> ContentionStrategies() {
  const absl::Duration cap = absl::Seconds(2);
  const Policy exponential = Backoff(absl::Milliseconds(10), cap, 2);
  return {{"no backoff", Constant(absl::ZeroDuration())},
          {"exponential", exponential},
          {"decorrelated", Decorrelated(absl::Milliseconds(5), cap)},
          {"equal jitter", EqualJitter(exponential)},
          {"full jitter", FullJitter(exponential)}};
}

Contention SimulateContention(const Policy& policy, int clients) {
  testkit::SeededRandom random(2015);
  Contention mean;
  for (int run = 0; run < kRuns; ++run) {
    const Contention one = RunOnce(policy, clients, random);
    mean.writes += one.writes / kRuns;
    mean.time += one.time / kRuns;
  }
  return mean;
}

}  // namespace grpc_retry::test
