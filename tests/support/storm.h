// Random calls of every kind, against servers that fail at random.
#ifndef GRPC_RETRY_TESTS_SUPPORT_STORM_H_
#define GRPC_RETRY_TESTS_SUPPORT_STORM_H_

#include <string>

#include "grpc_retry/testkit.h"
#include "tests/support/streams.h"

namespace grpc_retry::test {

// Fails, stalls or answers, as the call's seed and the attempt's number decide.
Handler StormHandler();

struct StormCall {
  // What the call did wrong, such as repeating a message, or ending with an
  // error that nothing explains. Empty if nothing.
  std::string fault;
  // How long after its deadline it ended; negative if before.
  absl::Duration lateness;
};

// What may end a call early, besides the call's own settings.
struct StormHazards {
  // The shortest timeout or attempt timeout in the channel's rules.
  absl::Duration shortest_timeout = absl::InfiniteDuration();
  bool servers_die = false;
  // A breaker or a throttle may refuse a call, with another call's error.
  bool calls_are_refused = false;
};

// Makes one call of a random kind and style, with a random rule and deadline.
// It may be cancelled or abandoned, and a stream lets go of `channel` early.
StormCall MakeStormCall(ChannelPtr channel, testkit::SeededRandom& random,
                        StormHazards hazards = {});

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SUPPORT_STORM_H_
