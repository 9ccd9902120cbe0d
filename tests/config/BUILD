load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "config_test",
    srcs = glob(["*_test.cc"]) + ["common.h"],
    data = [
        "//:grpc-retry",
        "//docs:config.md",
    ] + glob(["v1/*.json"]),
    local_defines = ['GRPC_RETRY_COMMAND=\\"tools/grpc-retry\\"'],
    deps = [
        "//:scripted_server",
        "//interceptor/src/config",
        "//interceptor/src/options",
        "//tests/calls:common",
    ],
)
