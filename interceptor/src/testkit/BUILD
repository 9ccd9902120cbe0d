load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//:__pkg__"])

cc_library(
    name = "testkit",
    srcs = ["testkit.cc"],
    hdrs = ["//interceptor:include/grpc_retry/testkit.h"],
    strip_include_prefix = "/interceptor/include",
    deps = [
        "//interceptor/src/engine",
    ],
)

cc_library(
    name = "scripted_server",
    srcs = ["scripted_server.cc"],
    hdrs = ["//interceptor:include/grpc_retry/testkit/scripted_server.h"],
    strip_include_prefix = "/interceptor/include",
    deps = [
        "//interceptor/src/engine",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_google_protobuf//:protobuf",
    ],
)

cc_library(
    name = "fake_time",
    srcs = ["fake_time.cc"],
    hdrs = ["//interceptor:include/grpc_retry/testkit/fake_time.h"],
    strip_include_prefix = "/interceptor/include",
    deps = [
        "//:grpc_retry",
        "//interceptor/src/options",
        "//interceptor/src/transport",
    ],
)

cc_library(
    name = "faults",
    srcs = [
        "faults.cc",
        "faulty_attempts.cc",
        "faulty_attempts.h",
    ],
    hdrs = ["//interceptor:include/grpc_retry/testkit/faults.h"],
    strip_include_prefix = "/interceptor/include",
    deps = [
        "//:grpc_retry",
        "//interceptor/src/options",
        "//interceptor/src/transport",
    ],
)
