#include <malloc.h>

#include <filesystem>

#include "tests/support/process.h"

namespace grpc_retry::test {

Usage CurrentUsage() {
  const auto entries = [](const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  };
  const auto heap = mallinfo2();
  return {static_cast<int64_t>(heap.uordblks + heap.hblkhd),
          entries("/proc/self/task"), entries("/proc/self/fd")};
}

}  // namespace grpc_retry::test
