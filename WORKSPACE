workspace(name = "grpc_retry")

load("//bazel:deps.bzl", "grpc_retry_system_deps")

grpc_retry_system_deps()
