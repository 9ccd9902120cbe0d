"""The public headers of each public target."""

def _labels(*names):
    return ["//interceptor:include/grpc_retry/%s.h" % name for name in names]

CORE_HEADERS = _labels("budget", "clock", "health", "policy", "retry", "shared_policy", "version")

CHANNEL_HEADERS = _labels(
    "advice",
    "call_scope",
    "channel",
    "check_reply",
    "counters",
    "grpc_retry",
    "live_options",
    "observer",
    "options",
    "reopen",
    "resume",
    "resume_bidi",
    "rule",
    "server",
    "snapshot",
    "tracer",
)
