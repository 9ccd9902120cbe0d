#include "interceptor/src/engine/waiting_line.h"

#include <algorithm>

namespace grpc_retry::internal {
namespace {

// However slow the server's answers are, one call leaves this often.
constexpr absl::Duration kSlowestPace = absl::Milliseconds(20);

}  // namespace

bool WaitingLine::Join(Waiter& waiter, int64_t priority, size_t bytes,
                       const CircuitBreaker& limits, Instant now,
                       HeldCalls& held) {
  Leave(waiter, held);
  // One call may always wait, however large it is.
  if (held.count >= limits.max_held_calls ||
      (held.count > 0 && held.bytes + bytes > limits.max_held_bytes)) {
    return false;
  }
  ++held.count;
  held.bytes += bytes;
  waiter.line = this;
  waiter.bytes = bytes;
  waiter.held_since = std::min(waiter.held_since, now);
  waiter.rank = {priority, ++held.arrivals};
  waiters_.emplace(waiter.rank, &waiter);
  return true;
}

void WaitingLine::Leave(Waiter& waiter, HeldCalls& held) {
  if (waiter.line == nullptr) return;
  std::exchange(waiter.line, nullptr)->waiters_.erase(waiter.rank);
  --held.count;
  held.bytes -= waiter.bytes;
}

void WaitingLine::NoteAnswer(Waiter& waiter, const Admission& answer,
                             HeldCalls& held) {
  if (!Has(waiter)) return;
  if (answer.verdict == Admission::Verdict::kGo ||
      answer.verdict == Admission::Verdict::kRefuse) {
    Leave(waiter, held);
  } else if (IsFirst(waiter)) {
    awake_ = waiter.rank;
  }
}

void WaitingLine::StartRelease(Instant now) {
  credits_ = at_once_;
  last_release_ = now;
  WakeFirst();
}

Admission WaitingLine::TakeTurn(const Waiter& waiter,
                                const std::function<bool()>& pay,
                                Instant latest, Instant now) {
  const bool all_may_go = waiters_.size() <= static_cast<size_t>(credits_);
  if (!all_may_go && !IsFirst(waiter)) return Admission::Hold(latest);
  const Instant turn = last_release_ + kSlowestPace;
  if (credits_ == 0 && now < turn) {
    return Admission::Hold(std::min(turn, latest));
  }
  if (pay && !pay()) {
    return Admission::Hold(std::min(now + kSlowestPace, latest));
  }
  last_release_ = now;
  if (credits_ == 0) return Admission::Go();
  --credits_;
  return Admission::Go(Permit::Kind::kReleased);
}

void WaitingLine::ReturnCredit() {
  credits_ = std::min(credits_ + 1, at_once_);
  WakeFirst();
}

void WaitingLine::CollectWakeUps(HeldCalls& held) {
  if (std::exchange(wake_all_, false)) {
    for (const auto& [rank, waiter] : waiters_) {
      held.to_wake.push_back(waiter->wake);
    }
  }
  if (waiters_.empty() || awake_ == waiters_.begin()->first) return;
  awake_ = waiters_.begin()->first;
  held.to_wake.push_back(waiters_.begin()->second->wake);
}

}  // namespace grpc_retry::internal
