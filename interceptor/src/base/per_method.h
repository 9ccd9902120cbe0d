#ifndef GRPC_RETRY_SRC_BASE_PER_METHOD_H_
#define GRPC_RETRY_SRC_BASE_PER_METHOD_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <string>

#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

// A T for each method name. Names are bounded, since a generic stub can invent
// them: the rest share one T, named "other". Thread-safe if T is; finding a
// known name takes no lock.
template <typename T>
class PerMethod {
 public:
  PerMethod() = default;
  PerMethod(const PerMethod&) = delete;
  PerMethod& operator=(const PerMethod&) = delete;
  ~PerMethod() {
    for (Entry* entry : slots_) delete entry;
  }

  T& operator[](absl::string_view method) {
    if (method.size() > kLongestName) return other_.value;
    size_t slot = absl::Hash<absl::string_view>()(method);
    for (;; ++slot) {
      std::atomic<Entry*>& place = slots_[slot % slots_.size()];
      Entry* entry = place.load(std::memory_order_acquire);
      if (entry == nullptr) entry = Fill(place, method);
      if (entry == &other_ || entry->name == method) return entry->value;
    }
  }

  bool IsOther(const T& value) const { return &value == &other_.value; }

  // Calls `visit(name, value)` for each name, and for "other".
  template <typename Visit>
  void ForEach(Visit visit) {
    for (Entry* entry : slots_) {
      if (entry != nullptr) visit(entry->name, entry->value);
    }
    visit(other_.name, other_.value);
  }

 private:
  static constexpr size_t kMostNames = 1000;
  static constexpr size_t kLongestName = 512;

  struct Entry {
    explicit Entry(absl::string_view name) : name(name) {}
    const std::string name;
    T value{};
  };

  Entry* Fill(std::atomic<Entry*>& place, absl::string_view method) {
    Lock lock(mu_);
    if (place == nullptr) {
      if (names_ == kMostNames) return &other_;
      ++names_;
      place = new Entry(method);
    }
    return place;
  }

  // Open addressing. A slot is filled once, and owns its entry.
  std::array<std::atomic<Entry*>, 2048> slots_{};
  Entry other_{"other"};
  Mutex mu_;
  size_t names_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BASE_PER_METHOD_H_
