# The public targets. Every other package is private.
load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:headers.bzl", "CHANNEL_HEADERS", "CORE_HEADERS")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "grpc_retry",
    hdrs = CHANNEL_HEADERS + CORE_HEADERS,
    strip_include_prefix = "/interceptor/include",
    deps = [
        ":core",
        "//interceptor/src/bridge",
        "//interceptor/src/observers",
    ],
)

# The policies and the loops, without gRPC.
cc_library(
    name = "core",
    hdrs = CORE_HEADERS,
    strip_include_prefix = "/interceptor/include",
    deps = ["//interceptor/src/engine"],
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

alias(
    name = "faults",
    actual = "//interceptor/src/testkit:faults",
)

# Depend on your own GoogleMock beside this.
cc_library(
    name = "mock_retrier",
    hdrs = ["//interceptor:include/grpc_retry/testkit/mock_retrier.h"],
    strip_include_prefix = "/interceptor/include",
    deps = [":testkit"],
)

# Depend on your own OpenTelemetry API beside this.
cc_library(
    name = "opentelemetry",
    hdrs = [
        "//interceptor:include/grpc_retry/opentelemetry.h",
        "//interceptor:include/grpc_retry/opentelemetry_tracer.h",
    ],
    strip_include_prefix = "/interceptor/include",
    deps = [":grpc_retry"],
)

alias(
    name = "grpc-retry",
    actual = "//tools:grpc-retry",
)
