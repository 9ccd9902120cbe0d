// Options that can be replaced while channels use them.
//
//   absl::StatusOr<LiveOptions> live = LiveOptions::Watch(path);
//   if (!live.ok()) return live.status();
//   auto channel = CreateChannel(target, credentials, *live);
#ifndef GRPC_RETRY_LIVE_OPTIONS_H_
#define GRPC_RETRY_LIVE_OPTIONS_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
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
  // Loads a config file, and reloads it within 2 seconds of each change, as
  // Reload would. It fails only if the file cannot be loaded now. If that
  // happens later, the options stay as they were, and a line on standard error
  // and ChannelSnapshot::config_error say why.
  //
  // A thread reads the file for as long as any copy of the result lives. Each
  // channel that was made from it has one.
  //
  // Give observers, declarations and guards in `from_code`. What Reload would
  // keep of those options applies on top of every version of the file.
  static absl::StatusOr<LiveOptions> Watch(const std::string& path,
                                           const Options& from_code = {});
  // There is no move: a handle to nothing would be unusable.
  LiveOptions(const LiveOptions&) = default;
  LiveOptions& operator=(const LiveOptions&) = default;

  // A copy of the options in force, with the amendments made.
  Options Get() const;

  // Replaces everything, the observers included. Only the amendments that were
  // made through this handle stay.
  void Replace(const Options& options);

  // Replaces the options with LoadConfig(path), but keeps the observers, all
  // amendments, SetIdempotent and SetUseIdempotencyLevel(true). A method that
  // code gave Never() or `at_most_once` keeps that, whatever the file says.
  // Other rules and budgets set in code are replaced, and each such rule gives
  // a warning, on standard error and in Get().warnings(). A bad file changes
  // nothing.
  absl::Status Reload(const std::string& path);

  // As Options::Amend, now and after every Reload and Replace. Amendments are
  // made in the order given, after the options' own. `edit` may be called many
  // times, on any thread that changes these options.
  //
  //   live.Amend("pkg.Store", "Append",
  //              [](Rule& rule) { rule.at_most_once = true; });
  void Amend(absl::string_view service, absl::string_view method,
             std::function<void(Rule&)> edit);

  // A kill switch for retries, resumes and hedges. A call that is waiting for a
  // retry ends at once, with its last status. Attempts in flight carry on, and
  // timeouts and the circuit breaker stay. A config has a switch of its own,
  // "killSwitch", and retries are off while either of the two is thrown.
  void SetRetriesEnabled(bool enabled);

 private:
  friend class internal::Publisher;
  std::shared_ptr<internal::Publisher> publisher_;
};

}  // namespace grpc_retry

#endif  // GRPC_RETRY_LIVE_OPTIONS_H_
