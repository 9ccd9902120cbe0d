#ifndef GRPC_RETRY_SRC_CALL_SERVER_HINT_H_
#define GRPC_RETRY_SRC_CALL_SERVER_HINT_H_

#include "grpc_retry/rule.h"
#include "interceptor/src/engine/outcome.h"

namespace grpc_retry::internal {

inline constexpr char kPushbackKey[] = "grpc-retry-pushback-ms";

// Reads the pushback or, without that, a google.rpc.RetryInfo in
// the status details. A delay that is negative or unreadable means stop.
ServerHint ReadServerHint(const grpc::Status& status, const Trailers& trailers);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_SERVER_HINT_H_
