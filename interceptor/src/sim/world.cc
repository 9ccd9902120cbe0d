#include "interceptor/src/sim/world.h"

#include <algorithm>
#include <utility>

namespace grpc_retry::sim {

World::World(uint64_t seed, History history) : random_(seed) {
  if (history == History::kOn) history_.emplace();
}

World::EventId World::Schedule(Instant when, Task task, Probe* probe) {
  if (when == Instant::Never()) return {};
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<uint32_t>(events_.size()));
    events_.emplace_back();
  }
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  Event& event = events_[slot];
  event.task.swap(task);
  event.probe = probe;
  event.serial = ++scheduled_;
  // It rounds up, since no event may run before its time.
  queue_.push({absl::ToInt64Nanoseconds(std::max(when, now_).since_origin() +
                                        absl::Nanoseconds(0.75)),
               static_cast<uint32_t>(random_()), slot});
  return {slot, event.serial};
}

void World::Cancel(EventId event) {
  if (event.serial != 0 && events_[event.slot].serial == event.serial) {
    events_[event.slot].task = nullptr;
  }
}

void World::Run() {
  while (!queue_.empty() && failure_ == nullptr) {
    const Entry next = queue_.top();
    queue_.pop();
    Task task;
    task.swap(events_[next.slot].task);
    Probe* const probe = events_[next.slot].probe;
    free_slots_.push_back(next.slot);
    if (!task) continue;
    now_ = Instant(absl::Nanoseconds(next.nanos));
    if (probe != nullptr) probe->BeforeEvent();
    task();
    if (probe != nullptr) probe->AfterEvent();
  }
}

void World::Fail(const char* promise) {
  Note("BROKEN: ", promise);
  if (failure_ == nullptr) failure_ = promise;
}

void World::AddLine(const std::string& line) {
  if (!history_) return;
  absl::StrAppend(&*history_, absl::FormatDuration(now_.since_origin()), "\t",
                  line, "\n");
}

}  // namespace grpc_retry::sim
