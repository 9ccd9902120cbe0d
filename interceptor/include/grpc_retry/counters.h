// Ready-made observers: counters for each method, and a log.
//
//   auto counters = std::make_shared<Counters>();
//   options.AddObserver(counters).AddObserver(NewLoggingObserver());
//   ...
//   for (const auto& [method, counts] : counters->Snapshot()) ...
#ifndef GRPC_RETRY_COUNTERS_H_
#define GRPC_RETRY_COUNTERS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "grpc_retry/observer.h"

namespace grpc_retry {

// A call is counted when it ends, and so is an attempt. So `calls` is 0 until a
// method's first call has ended.
struct MethodCounts {
  int64_t calls = 0;
  int64_t attempts = 0;
  int64_t retries = 0;  // Attempts that were neither a first nor a hedge.
  int64_t hedges = 0;
  int64_t hedges_won = 0;
  absl::Duration time_in_backoff;
  std::map<StopReason, int64_t> stop_reasons;  // Those that have occurred.
  // A hedge that we cancelled because another attempt won is not counted.
  int64_t failed_attempts = 0;
  int64_t rejected_replies = 0;  // By Rule::check_reply.
  int64_t redirects = 0;         // Attempts that a redirect ended.
  int64_t reopenings = 0;        // These two are under Rule::reopen.
  int64_t dropped_writes = 0;
  int64_t holds = 0;  // As Observer::OnCallHeld.
};

// Give it to Options::AddObserver itself. Calls count into it directly, so it
// counts nothing if another observer forwards events to it.
class Counters final : public Observer {
 public:
  Counters();
  ~Counters() override;

  // By method name. Names after the first 1,000, and those over 512 bytes, are
  // counted together as "other". Thread-safe.
  std::map<std::string, MethodCounts> Snapshot() const;

 private:
  internal::Tallies* InternalTallies() override { return tallies_.get(); }
  std::unique_ptr<internal::Tallies> tallies_;
};

// Logs a line for each attempt that leads to a retry, and for the end of each
// call that was retried or could not be. A first attempt that succeeds or fails
// permanently logs nothing. Each change of health is a line too. The lines go
// to standard error, or to `log`, which must be thread-safe and must not block.
//
// Calls get 100 lines at once, and then 10 a second. A line says how many were
// dropped, when a call ends and there is room again.
std::shared_ptr<Observer> NewLoggingObserver();
std::shared_ptr<Observer> NewLoggingObserver(
    std::function<void(absl::string_view line)> log);

}  // namespace grpc_retry

#endif  // GRPC_RETRY_COUNTERS_H_
