load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "common",
    hdrs = ["common.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//tests/support",
        "@com_google_googletest//:gtest_main",
    ],
)

cc_test(
    name = "calls_test",
    srcs = glob(["*_test.cc"]),
    shard_count = 8,
    deps = [
        ":common",
        "//interceptor/src/bridge",
        "//interceptor/src/call",
        "//interceptor/src/config",
        "//interceptor/src/transport",
    ],
)
