load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//:__pkg__"])

cc_library(
    name = "testkit",
    srcs = ["testkit.cc"],
    deps = [
        "//interceptor:testkit_header",
        "//interceptor/src/engine",
    ],
)

cc_library(
    name = "scripted_server",
    srcs = ["scripted_server.cc"],
    deps = [
        "//interceptor:scripted_server_header",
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
    deps = [
        "//:grpc_retry",
        "//interceptor:fake_time_header",
        "//interceptor/src/options",
        "//interceptor/src/transport",
    ],
)
