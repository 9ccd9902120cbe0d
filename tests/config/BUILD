load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "config_test",
    srcs = glob(["*_test.cc"]) + ["common.h"],
    data = [
        "//:grpc-retry",
        "//docs:config.md",
    ],
    local_defines = ['GRPC_RETRY_COMMAND=\\"tools/grpc-retry\\"'],
    deps = [
        "//:mock_retrier",
        "//:scripted_server",
        "//interceptor/src/options",
        "//tests/calls:common",
    ],
)
