load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:service.bzl", "service")

package(default_visibility = [
    "//examples:__subpackages__",
    "//tests:__subpackages__",
])

service(name = "echo")

cc_library(
    name = "process",
    srcs = [
        "process.cc",
        "usage.cc",
    ],
    hdrs = ["process.h"],
    deps = ["@com_google_absl//absl/time"],
)

cc_library(
    name = "support",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "process.cc",
            "usage.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        ":echo",
        ":process",
        "//:grpc_retry",
        "//:testkit",
        "@com_google_absl//absl/strings",
    ],
)
