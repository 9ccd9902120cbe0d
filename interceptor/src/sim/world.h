#ifndef GRPC_RETRY_SRC_SIM_WORLD_H_
#define GRPC_RETRY_SRC_SIM_WORLD_H_

#include <cstdint>
#include <optional>
#include <queue>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "interceptor/src/base/instant.h"
#include "interceptor/src/call/scheduler.h"
#include "interceptor/src/sim/random.h"

namespace grpc_retry::sim {

using internal::Instant;
using internal::Task;

// Fake time, and all that happens in it, on one thread. One seed gives one run.
// Events that are due at the same instant run in a random order.
class World {
 public:
  enum class History { kOff, kOn };

  // Looks at something before and after each of the events that can change it.
  class Probe {
   public:
    virtual void BeforeEvent() = 0;
    virtual void AfterEvent() = 0;

   protected:
    ~Probe() = default;
  };

  // The default names no event.
  struct EventId {
    uint32_t slot = 0;
    uint64_t serial = 0;
  };

  World(uint64_t seed, History history);

  Instant now() const { return now_; }
  Random& random() { return random_; }

  // A time in the past means now, and Instant::Never() means never.
  EventId Schedule(Instant when, Task task, Probe* probe = nullptr);
  // Does nothing if the event has run.
  void Cancel(EventId event);
  // Runs events until none is left, or an expectation has failed.
  void Run();

  // Adds a line to the history, if that is on.
  template <typename... Parts>
  void Note(const Parts&... parts) {
    if (history_) AddLine(absl::StrCat(parts...));
  }
  std::string history() const { return history_.value_or(""); }

  void Fail(const char* promise);
  // The first promise that was broken, or null.
  const char* failure() const { return failure_; }

 private:
  struct Event {
    Task task;
    Probe* probe = nullptr;
    uint64_t serial = 0;
  };
  struct Entry {
    int64_t nanos;
    uint32_t rank;  // Random, to break ties.
    uint32_t slot;

    // The queue gives its greatest entry first.
    bool operator<(const Entry& other) const {
      return nanos != other.nanos ? nanos > other.nanos : rank > other.rank;
    }
  };

  void AddLine(const std::string& line);

  Random random_;
  Instant now_;
  std::optional<std::string> history_;
  const char* failure_ = nullptr;
  std::priority_queue<Entry> queue_;
  std::vector<Event> events_;
  std::vector<uint32_t> free_slots_;
  uint64_t scheduled_ = 0;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_WORLD_H_
