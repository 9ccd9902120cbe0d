load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "engine",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:__pkg__",
        "//interceptor/src/bridge:__pkg__",
        "//interceptor/src/call:__pkg__",
        "//interceptor/src/config:__pkg__",
        "//interceptor/src/options:__pkg__",
        "//interceptor/src/sim:__pkg__",
        "//interceptor/src/testkit:__pkg__",
        "//tests/core:__pkg__",
        "//tests/sim:__pkg__",
        "//tools:__pkg__",
    ],
    deps = [
        "//interceptor/src/base",
        "//interceptor/src/policy",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:cord",
    ],
)
