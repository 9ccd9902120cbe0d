// All of grpc-retry but the test kit and OpenTelemetry. Start at channel.h.
#ifndef GRPC_RETRY_GRPC_RETRY_H_
#define GRPC_RETRY_GRPC_RETRY_H_

// IWYU pragma: begin_exports
#include "grpc_retry/advice.h"
#include "grpc_retry/budget.h"
#include "grpc_retry/call_scope.h"
#include "grpc_retry/channel.h"
#include "grpc_retry/check_reply.h"
#include "grpc_retry/clock.h"
#include "grpc_retry/counters.h"
#include "grpc_retry/health.h"
#include "grpc_retry/live_options.h"
#include "grpc_retry/observer.h"
#include "grpc_retry/options.h"
#include "grpc_retry/policy.h"
#include "grpc_retry/reopen.h"
#include "grpc_retry/resume.h"
#include "grpc_retry/resume_bidi.h"
#include "grpc_retry/retry.h"
#include "grpc_retry/rule.h"
#include "grpc_retry/server.h"
#include "grpc_retry/shared_policy.h"
#include "grpc_retry/snapshot.h"
#include "grpc_retry/version.h"
// IWYU pragma: end_exports

#endif  // GRPC_RETRY_GRPC_RETRY_H_
