// Keeping an endless stream open, when its server acknowledges nothing.
//
//   rule.reopen = Reopen<Report>([] { return std::vector<Report>{Hello()}; });
//   rule.reopen.when_full = WhenFull::kDropOldest;
#ifndef GRPC_RETRY_REOPEN_H_
#define GRPC_RETRY_REOPEN_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "grpc_retry/resume.h"

namespace grpc_retry {

// What a write does when the stream is down and its buffer is full.
enum class WhenFull {
  kBlock,       // It waits until the stream is open again.
  kDropOldest,  // It completes at once, and the oldest are dropped, but
                // never the stream's first.
};

// When the stream breaks, the next attempt sends the opening, and then carries
// on with the caller's writes. What an attempt has sent is not sent again, so
// writes that were in flight may be lost. An empty one is no hook.
struct ReopenHook {
  explicit operator bool() const { return opening != nullptr; }

  // Reopen makes this. If it returns nothing, the stream is not reopened.
  std::function<std::optional<std::vector<grpc::ByteBuffer>>()> opening;
  // This many of the latest writes that were sent are sent again after the
  // opening, so the server may get them twice.
  size_t resend_last = 0;
  // For the writes that wait while the stream is down. Each counts as at least
  // 256 bytes, and one always fits.
  size_t buffer_bytes = size_t{4} << 20;
  WhenFull when_full = WhenFull::kBlock;
};

// `function` returns a std::vector<Request>, which may be empty. It is called
// afresh for each attempt after the first, just before that starts. It is not
// called while the caller's own first write has yet to be sent, since that
// opens the stream. It runs on shared threads and must not block.
//
// A server stream has one request. The opening's last message takes its place.
template <typename Request, typename Function>
ReopenHook Reopen(Function function) {
  return {[function = std::move(function)]() mutable
          -> std::optional<std::vector<grpc::ByteBuffer>> {
    std::vector<grpc::ByteBuffer> opening;
    for (const Request& request : function()) {
      const std::optional<grpc::ByteBuffer> bytes =
          internal::Serialize(request);
      if (!bytes) return std::nullopt;
      opening.push_back(*bytes);
    }
    return opening;
  }};
}

}  // namespace grpc_retry

#endif  // GRPC_RETRY_REOPEN_H_
