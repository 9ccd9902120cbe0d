load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "support",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "simulate.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//interceptor/src/call",
        "//interceptor/src/engine",
        "//interceptor/src/options",
        "//interceptor/src/sim",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "sim_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":support",
        "//:grpc_retry",
        "//tests/support:process",
        "@com_google_googletest//:gtest_main",
    ],
)
