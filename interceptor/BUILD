# The public headers. The layers under src/ implement them.
load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//:__pkg__",
    "//interceptor:__subpackages__",
])

cc_library(
    name = "core_headers",
    hdrs = ["include/grpc_retry/%s.h" % name for name in [
        "budget",
        "clock",
        "health",
        "policy",
        "retry",
        "shared_policy",
    ]],
    strip_include_prefix = "include",
    deps = [
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/random:bit_gen_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "headers",
    hdrs = ["include/grpc_retry/%s.h" % name for name in [
        "call_scope",
        "channel",
        "counters",
        "grpc_retry",
        "live_options",
        "observer",
        "options",
        "resume",
        "resume_bidi",
        "rule",
        "server",
        "snapshot",
    ]],
    strip_include_prefix = "include",
    deps = [
        ":core_headers",
        "@com_github_grpc_grpc//:grpc++",
    ],
)

[cc_library(
    name = path.split("/")[-1] + "_header",
    hdrs = ["include/grpc_retry/%s.h" % path],
    strip_include_prefix = "include",
) for path in [
    "opentelemetry",
    "testkit",
    "testkit/fake_time",
    "testkit/mock_retrier",
    "testkit/scripted_server",
]]
