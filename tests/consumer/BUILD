load("@com_google_protobuf//bazel:cc_proto_library.bzl", "cc_proto_library")
load("@com_google_protobuf//bazel:proto_library.bzl", "proto_library")
load("@rules_cc//cc:defs.bzl", "cc_binary")

proto_library(
    name = "status_proto",
    srcs = ["google/rpc/status.proto"],
    deps = [
        "@com_google_protobuf//:any_proto",
        "@com_google_protobuf//:duration_proto",
    ],
)

cc_proto_library(
    name = "status_cc_proto",
    deps = [":status_proto"],
)

cc_binary(
    name = "main",
    srcs = ["main.cc"],
    deps = [
        ":status_cc_proto",
        "@com_github_grpc_grpc//:grpc++",
        "@grpc_retry",
        "@grpc_retry//:scripted_server",
        "@grpc_retry//:testkit",
    ],
)
