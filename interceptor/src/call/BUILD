load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "call",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//interceptor/src/bridge:__pkg__",
        "//interceptor/src/sim:__pkg__",
        "//interceptor/src/transport:__pkg__",
        "//tests/calls:__pkg__",
        "//tests/sim:__pkg__",
        "//tools:__pkg__",
    ],
    deps = [
        "//interceptor/src/base",
        "//interceptor/src/engine",
        "//interceptor/src/options",
        "//interceptor/src/policy",
        "//proto/grpc_retry/v1:status_cc_proto",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)
