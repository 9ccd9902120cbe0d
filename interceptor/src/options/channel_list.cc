#include "interceptor/src/options/channel_list.h"

#include <pthread.h>

#include "interceptor/src/base/sweep.h"

namespace grpc_retry::internal {
namespace {

struct Listing {
  Mutex mu;
  std::vector<ListedChannel> channels ABSL_GUARDED_BY(mu);
};

Listing& TheListing() {
  static Listing* listing = nullptr;
  // In a forked child the old list's lock may be held, and its channels are
  // dead.
  [[maybe_unused]] static const int registered = [] {
    listing = new Listing;
    return pthread_atfork(nullptr, nullptr, [] { listing = new Listing; });
  }();
  return *listing;
}

}  // namespace

void AddToChannelList(const ListedChannel& channel) {
  Listing& listing = TheListing();
  Lock lock(listing.mu);
  SweepAndAppend(listing.channels, channel, [](const ListedChannel& each) {
    return each.channel.expired();
  });
}

std::vector<ListedChannel> ChannelList() {
  Listing& listing = TheListing();
  Lock lock(listing.mu);
  return listing.channels;
}

}  // namespace grpc_retry::internal
