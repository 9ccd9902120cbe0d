#ifndef GRPC_RETRY_SRC_OPTIONS_CENSUS_H_
#define GRPC_RETRY_SRC_OPTIONS_CENSUS_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace grpc_retry::internal {

// How many of a channel's calls are in each phase. Thread-safe.
class Census {
 public:
  // Threads count in rows of their own, so that calls do not contend.
  static constexpr size_t kRows = 16;
  enum class Phase : char { kInFlight, kInBackoff, kHeld };
  class Entry;

  int64_t Count(Phase phase) const {
    int64_t total = 0;
    for (const Row& row : rows_) total += row.calls[static_cast<size_t>(phase)];
    return total;
  }

 private:
  struct alignas(64) Row {
    std::array<std::atomic<int>, 3> calls{};
  };
  std::array<Row, kRows> rows_;
};

// One call, which begins in flight. The census must outlive this.
class Census::Entry {
 public:
  Entry() = default;
  Entry(Census& census, size_t row) : row_(&census.rows_[row]) { Add(1); }
  Entry(Entry&& other) noexcept
      : row_(std::exchange(other.row_, nullptr)), phase_(other.phase_) {}
  ~Entry() { Leave(); }

  // Returns whether that is a change.
  bool MoveTo(Phase phase) {
    if (phase == phase_) return false;
    Add(-1);
    phase_ = phase;
    Add(1);
    return true;
  }
  void Leave() {
    Add(-1);
    row_ = nullptr;
  }

 private:
  void Add(int calls) {
    if (row_ != nullptr) row_->calls[static_cast<size_t>(phase_)] += calls;
  }

  Row* row_ = nullptr;
  Phase phase_ = Phase::kInFlight;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_CENSUS_H_
