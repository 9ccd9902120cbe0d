# Each example is a test too. Run one with: bazel run //examples:hedge
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//bazel:service.bzl", "service")

service(name = "store")

cc_test(
    name = "tutorial",
    srcs = ["tutorial.cc"],
    data = ["tutorial.json"],
    deps = [
        ":store",
        "//:grpc_retry",
        "//:scripted_server",
        "@com_google_absl//absl/strings",
    ],
)

cc_binary(
    name = "demo",
    srcs = ["demo.cc"],
    deps = [
        "//:grpc_retry",
        "//tests/support:echo",
        "@com_google_absl//absl/strings:str_format",
    ],
)

cc_test(
    name = "any_function",
    srcs = ["any_function.cc"],
    deps = ["//:core"],
)

[cc_test(
    name = name,
    srcs = [
        "local_server.h",
        name + ".cc",
    ],
    data = ["retry.json"],
    deps = [
        "//:faults",
        "//:grpc_retry",
        "//:scripted_server",
        "//tests/support:echo",
        "//tests/support:process",
        "@com_google_absl//absl/strings",
    ],
) for name in [
    "behind_envoy",
    "download",
    "find_double_write",
    "from_config",
    "hedge",
    "leader",
    "partial_batch",
    "poll",
    "refresh_token",
    "standby",
    "subscription",
    "telemetry",
    "upload",
]]
