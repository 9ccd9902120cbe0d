// What is compared, and the server that it is compared on.
#ifndef GRPC_RETRY_BENCHMARKS_CONTENDERS_H_
#define GRPC_RETRY_BENCHMARKS_CONTENDERS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "grpcpp/channel.h"

namespace grpc_retry {
class Observer;
}  // namespace grpc_retry

namespace grpc_retry::bench {

// What the server does with a unary call, by the request's number. For a
// download that number is how many messages to send.
enum Behaviour : int64_t {
  kEcho,
  kFailTwiceInThree,
  kFailAlways,
  kFailTwoPercent,
  kTake1MsOrStall,   // 2% of attempts take 200 ms.
  kTake10MsOrStall,  // Likewise.
  kAnswerOrStall,    // 1% of attempts take a second.
  kCountAttempts,    // Replies with the number since it was last asked.
};

// A service config: 5 attempts on UNAVAILABLE. `more` goes in its one entry.
std::string ServiceConfig(const std::string& first_delay,
                          const std::string& longest_delay,
                          const std::string& more = "");

// A channel of the named kind. Those that retry do so under `config`.
//   bare          no retry policy
//   idle          an interceptor that does nothing
//   built-in      gRPC's own retry
//   ours          this library
//   ours-watched  the same as ours, with a budget and counters
//   ours-counted  the same as ours, with counters, scraped every second
//   ours-traced   the same as ours, with a tracer that samples nothing
//   preset        RecommendedOptions(), whatever `config` says
//   undeclared    the preset, on methods that are not declared safe to repeat
//   standby       the preset, failed over to `address` from a dead target
// With "-lean" after its name, any of these has gRPC's core retries off.
std::shared_ptr<grpc::Channel> Connect(const std::string& contender,
                                       const std::string& address,
                                       const std::string& config);

// Only a build with OpenTelemetry's SDK has this, and the contender that uses
// it.
std::shared_ptr<Observer> NewTracerThatNeverSamples();

// What a channel has on top of plain retry. No timer is short enough to fire.
// Built-in retry has no hedging, attempt timeout or hook, and stays plain.
enum class Feature {
  kPlain,
  kTimeout,  // Of 60 s, in the config.
  kHedging,
  kAttemptTimeout,
  kResumeHook,
  kEarlyCommit,  // A stream's first write overflows the replay buffer.
};

// The same contenders, with 2 ms between attempts.
std::shared_ptr<grpc::Channel> Connect(const std::string& contender,
                                       const std::string& address,
                                       Feature feature);

}  // namespace grpc_retry::bench

#endif  // GRPC_RETRY_BENCHMARKS_CONTENDERS_H_
