load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "options",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//interceptor/src/bridge:__pkg__",
        "//interceptor/src/call:__pkg__",
        "//interceptor/src/config:__pkg__",
        "//interceptor/src/observers:__pkg__",
        "//interceptor/src/sim:__pkg__",
        "//interceptor/src/testkit:__pkg__",
        "//tests/config:__pkg__",
        "//tests/sim:__pkg__",
        "//tools:__pkg__",
    ],
    deps = [
        "//interceptor:headers",
        "//interceptor/src/base",
        "//interceptor/src/engine",
        "//interceptor/src/policy",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/base",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_protobuf//:protobuf",
    ],
)
