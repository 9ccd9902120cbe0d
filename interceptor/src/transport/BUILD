load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "transport",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//interceptor/src/bridge:__pkg__",
        "//interceptor/src/testkit:__pkg__",
        "//tests/calls:__pkg__",
        "//tests/system:__pkg__",
    ],
    deps = [
        "//interceptor/src/base",
        "//interceptor/src/call",
        "//interceptor/src/policy",
    ],
)
