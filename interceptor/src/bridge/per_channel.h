#ifndef GRPC_RETRY_SRC_BRIDGE_PER_CHANNEL_H_
#define GRPC_RETRY_SRC_BRIDGE_PER_CHANNEL_H_

#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "grpcpp/channel.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

// A T for each channel, which lasts at least as long as the channel. It keeps
// no channel alive. Thread-safe; a thread that keeps to one channel takes no
// lock.
template <typename T>
class PerChannel {
 public:
  // `make` returns a std::unique_ptr<T>, which may be null.
  template <typename Make>
  T* Find(grpc::Channel& channel, Make make) {
    // A destructor may make a call as its thread ends.
    if (thread_is_ending_) return FindEntry(channel, make)->value.get();
    thread_local Latest latest;
    if (latest.address != &channel || latest.entry.expired() ||
        latest.channel.expired() || latest.table != this) {
      const std::shared_ptr<Entry> entry = FindEntry(channel, make);
      latest.table = this;
      latest.address = &channel;
      latest.channel = entry->channel;
      latest.entry = entry;
      latest.value = entry->value.get();
    }
    return latest.value;
  }

 private:
  struct Entry {
    // Once it has expired, a new channel may have the same address.
    std::weak_ptr<grpc::Channel> channel;
    std::unique_ptr<T> value;
  };
  struct Latest {
    ~Latest() { thread_is_ending_ = true; }

    const PerChannel* table = nullptr;
    const grpc::Channel* address = nullptr;
    std::weak_ptr<grpc::Channel> channel;
    std::weak_ptr<Entry> entry;
    T* value = nullptr;
  };

  template <typename Make>
  std::shared_ptr<Entry> FindEntry(grpc::Channel& channel, Make make) {
    std::vector<std::shared_ptr<Entry>> dead;  // They die outside the lock.
    Lock lock(mu_);
    const auto found = entries_.find(&channel);
    if (found != entries_.end() && !found->second->channel.expired()) {
      return found->second;
    }
    // Sweeping only when the table has doubled keeps n channels linear.
    if (entries_.size() >= next_sweep_) {
      for (auto next = entries_.begin(); next != entries_.end();) {
        const auto each = next++;
        if (!each->second->channel.expired()) continue;
        dead.push_back(std::move(each->second));
        entries_.erase(each);
      }
      next_sweep_ = 2 * entries_.size();
    }
    std::shared_ptr<Entry>& entry = entries_[&channel];
    dead.push_back(std::move(entry));
    entry = std::make_shared<Entry>(Entry{channel.weak_from_this(), make()});
    return entry;
  }

  static inline thread_local bool thread_is_ending_ = false;
  Mutex mu_;
  absl::flat_hash_map<const grpc::Channel*, std::shared_ptr<Entry>> entries_
      ABSL_GUARDED_BY(mu_);
  size_t next_sweep_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_PER_CHANNEL_H_
