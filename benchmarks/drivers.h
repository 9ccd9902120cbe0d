// Calls through each style of stub, written as a user of that style would.
#ifndef GRPC_RETRY_BENCHMARKS_DRIVERS_H_
#define GRPC_RETRY_BENCHMARKS_DRIVERS_H_

#include <cstdint>
#include <memory>

#include "absl/time/time.h"
#include "grpcpp/channel.h"
#include "tests/support/echo.grpc.pb.h"

namespace grpc_retry::bench {

enum class Api { kBlocking, kQueue, kCallback, kReactor, kGeneric };
enum class Kind { kDownload, kUpload, kChat };

// Each returns when its calls have succeeded, and aborts if one fails.

// One after another. A finite `timeout` sets each context's deadline. Not for
// kGeneric.
void RunUnaries(Api api, const std::shared_ptr<grpc::Channel>& channel,
                const echo::Note& request, int calls,
                absl::Duration timeout = absl::InfiniteDuration());

// At once. Each moves `note.number()` messages; a chat waits for each echo.
// Not for kCallback: a stream's only callbacks are a reactor's.
void RunStreams(Kind kind, Api api,
                const std::shared_ptr<grpc::Channel>& channel,
                const echo::Note& note, int streams);

}  // namespace grpc_retry::bench

#endif  // GRPC_RETRY_BENCHMARKS_DRIVERS_H_
