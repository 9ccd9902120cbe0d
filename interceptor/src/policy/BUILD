load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "policy",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    visibility = [
        "//interceptor/src/bridge:__pkg__",
        "//interceptor/src/call:__pkg__",
        "//interceptor/src/config:__pkg__",
        "//interceptor/src/engine:__pkg__",
        "//interceptor/src/observers:__pkg__",
        "//interceptor/src/options:__pkg__",
        "//interceptor/src/transport:__pkg__",
        "//tools:__pkg__",
    ],
    deps = [
        "//interceptor:core_headers",
        "@com_google_absl//absl/random",
    ],
)
