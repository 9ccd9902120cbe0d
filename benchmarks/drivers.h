// Calls through each style of stub, written as a user of that style would.
#ifndef GRPC_RETRY_BENCHMARKS_DRIVERS_H_
#define GRPC_RETRY_BENCHMARKS_DRIVERS_H_

#include <cstdint>
#include <memory>

#include "grpcpp/channel.h"
#include "tests/support/echo.grpc.pb.h"

namespace grpc_retry::bench {

enum class Api { kBlocking, kQueue, kCallback, kGeneric };
enum class Kind { kDownload, kUpload, kChat };

// Each returns when its calls have succeeded, and aborts if one fails.

// One after another. Not for kGeneric.
void RunUnaries(Api api, const std::shared_ptr<grpc::Channel>& channel,
                const echo::Note& request, int calls);

// At once. Each moves `note.number()` messages; a chat waits for each echo.
void RunStreams(Kind kind, Api api,
                const std::shared_ptr<grpc::Channel>& channel,
                const echo::Note& note, int streams);

}  // namespace grpc_retry::bench

#endif  // GRPC_RETRY_BENCHMARKS_DRIVERS_H_
