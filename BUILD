# The public targets. Every other package is private.
load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "grpc_retry",
    deps = [
        ":core",
        "//interceptor:headers",
        "//interceptor/src/bridge",
        "//interceptor/src/observers",
    ],
)

# The policies and the loops, without gRPC.
cc_library(
    name = "core",
    deps = [
        "//interceptor:core_headers",
        "//interceptor/src/engine",
    ],
)

alias(
    name = "testkit",
    actual = "//interceptor/src/testkit",
)

alias(
    name = "scripted_server",
    actual = "//interceptor/src/testkit:scripted_server",
)

alias(
    name = "fake_time",
    actual = "//interceptor/src/testkit:fake_time",
)

# Depend on your own GoogleMock beside this.
cc_library(
    name = "mock_retrier",
    deps = [
        ":testkit",
        "//interceptor:mock_retrier_header",
    ],
)

# Depend on your own OpenTelemetry API beside this.
cc_library(
    name = "opentelemetry",
    deps = [
        ":grpc_retry",
        "//interceptor:opentelemetry_header",
    ],
)

alias(
    name = "grpc-retry",
    actual = "//tools:grpc-retry",
)
