load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:service.bzl", "service")

service(name = "etcd")

cc_library(
    name = "local_etcd",
    srcs = ["local_etcd.cc"],
    hdrs = glob(["*.h"]),
    visibility = ["//tests/etcd:__pkg__"],
    deps = [
        ":etcd",
        "//:grpc_retry",
        "//tests/support:process",
    ],
)

[cc_binary(
    name = name,
    srcs = [name + ".cc"],
    deps = [":local_etcd"],
) for name in [
    "read",
    "swap",
    "watch",
]]
