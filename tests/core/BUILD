load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "core_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//:core",
        "//:mock_retrier",
        "//interceptor/src/engine",
        "@com_google_googletest//:gtest_main",
    ],
)
