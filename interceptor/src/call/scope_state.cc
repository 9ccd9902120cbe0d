#include "interceptor/src/call/scope_state.h"

#include <array>
#include <atomic>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"

namespace grpc_retry {
namespace internal {
namespace {

constexpr size_t kFirstAttemptsKept = 8;
constexpr size_t kAttemptsKept = 32;

struct alignas(64) Shard {
  Mutex mu;
  absl::flat_hash_map<const grpc::ClientContext*, std::shared_ptr<ScopeState>>
      waiting ABSL_GUARDED_BY(mu);
};

std::atomic<size_t> scopes_waiting{0};

Shard& ShardOf(const grpc::ClientContext* context) {
  static auto* const shards = new std::array<Shard, 32>;
  // The tables use the low bits of the same hash.
  const size_t hash = absl::Hash<const grpc::ClientContext*>()(context) >> 24;
  return (*shards)[hash % shards->size()];
}

void Offer(std::shared_ptr<ScopeState> state) {
  Shard& shard = ShardOf(state->context());
  Lock lock(shard.mu);
  std::shared_ptr<ScopeState>& place = shard.waiting[state->context()];
  if (place == nullptr) ++scopes_waiting;
  place.swap(state);
}

// A later scope may be waiting under the same address, and must stay.
void Withdraw(const std::shared_ptr<ScopeState>& state) {
  Shard& shard = ShardOf(state->context());
  Lock lock(shard.mu);
  const auto found = shard.waiting.find(state->context());
  if (found == shard.waiting.end() || found->second != state) return;
  shard.waiting.erase(found);
  --scopes_waiting;
}

}  // namespace

[[gnu::hot]] std::shared_ptr<ScopeState> ScopeState::Claim(
    const grpc::ClientContext* context) {
  if (scopes_waiting.load(std::memory_order_relaxed) == 0) return nullptr;
  Shard& shard = ShardOf(context);
  Lock lock(shard.mu);
  auto node = shard.waiting.extract(context);
  if (node.empty()) return nullptr;
  --scopes_waiting;
  return std::move(node.mapped());
}

void ScopeState::Add(const AttemptRecord& attempt) {
  Lock lock(mu_);
  std::vector<AttemptRecord>& attempts = record_.attempts;
  if (attempts.size() == kAttemptsKept) {
    attempts.erase(attempts.begin() + kFirstAttemptsKept);
  }
  attempts.push_back(attempt);
}

void ScopeState::End(const CallSummary& summary) {
  Lock lock(mu_);
  record_.summary = summary;
}

CallRecord ScopeState::record() const {
  Lock lock(mu_);
  return record_;
}

}  // namespace internal

CallScope::CallScope(const grpc::ClientContext& context)
    : state_(std::make_shared<internal::ScopeState>(&context, std::nullopt)) {
  internal::Offer(state_);
}

CallScope::CallScope(const grpc::ClientContext& context, Rule rule)
    : state_(
          std::make_shared<internal::ScopeState>(&context, std::move(rule))) {
  internal::Offer(state_);
}

CallScope::~CallScope() { internal::Withdraw(state_); }

CallRecord CallScope::record() const { return state_->record(); }

}  // namespace grpc_retry
