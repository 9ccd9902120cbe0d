"""A gRPC service for the tests and examples."""

load("@com_github_grpc_grpc//bazel:cc_grpc_library.bzl", "cc_grpc_library")
load("@com_google_protobuf//bazel:cc_proto_library.bzl", "cc_proto_library")
load("@com_google_protobuf//bazel:proto_library.bzl", "proto_library")

def service(name):
    """Compiles NAME.proto, with its stubs, into the library NAME."""
    proto_library(name = name + "_proto", srcs = [name + ".proto"])
    cc_proto_library(name = name + "_cc_proto", deps = [name + "_proto"])
    cc_grpc_library(
        name = name,
        srcs = [name + "_proto"],
        grpc_only = True,
        deps = [name + "_cc_proto"],
    )
