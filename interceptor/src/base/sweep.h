#ifndef GRPC_RETRY_SRC_BASE_SWEEP_H_
#define GRPC_RETRY_SRC_BASE_SWEEP_H_

#include <algorithm>
#include <vector>

namespace grpc_retry::internal {

// Appends `item`. A full list first loses its dead items, and gets room for as
// many again as are left, so that n appends take linear time.
template <typename T, typename IsDead>
void SweepAndAppend(std::vector<T>& list, const T& item, IsDead is_dead) {
  if (list.size() == list.capacity()) {
    list.erase(std::remove_if(list.begin(), list.end(), is_dead), list.end());
    list.reserve(2 * list.size());
  }
  list.push_back(item);
}

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BASE_SWEEP_H_
