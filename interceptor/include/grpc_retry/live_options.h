// Options that can be replaced while channels use them.
//
//   LiveOptions live(*LoadConfig(path));
//   auto channel = CreateChannel(target, credentials, live);
//   ...
//   absl::Status status = live.Reload(path);
#ifndef GRPC_RETRY_LIVE_OPTIONS_H_
#define GRPC_RETRY_LIVE_OPTIONS_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "grpc_retry/options.h"

namespace grpc_retry {
namespace internal {
class Publisher;
}  // namespace internal

// A thread-safe handle; copies share the options. Calls in flight keep the
// options that they began with. A channel's budget keeps the share that it has
// left. What a config passes on to gRPC, such as load balancing, is fixed when
// the channel is made.
class LiveOptions {
 public:
  explicit LiveOptions(const Options& options);
  // There is no move: a handle to nothing would be unusable.
  LiveOptions(const LiveOptions&) = default;
  LiveOptions& operator=(const LiveOptions&) = default;

  // A copy of the options in force.
  Options Get() const;

  void Replace(const Options& options);

  // Replaces the options with LoadConfig(path), but keeps the observers. Rules
  // and budgets set in code are replaced too: to keep those, set them on the
  // loaded options and call Replace. A bad file changes nothing.
  absl::Status Reload(const std::string& path);

 private:
  friend class internal::Publisher;
  std::shared_ptr<internal::Publisher> publisher_;
};

}  // namespace grpc_retry

#endif  // GRPC_RETRY_LIVE_OPTIONS_H_
