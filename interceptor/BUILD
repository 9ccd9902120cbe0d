# The public headers. The layers under src/ implement them.
load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:headers.bzl", "CHANNEL_HEADERS", "CORE_HEADERS")

package(default_visibility = [
    "//:__pkg__",
    "//interceptor:__subpackages__",
])

exports_files(
    glob(["include/**/*.h"]),
    visibility = [
        "//:__pkg__",
        "//interceptor:__subpackages__",
    ],
)

cc_library(
    name = "core_headers",
    hdrs = CORE_HEADERS,
    strip_include_prefix = "include",
    deps = [
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/random:bit_gen_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "headers",
    hdrs = CHANNEL_HEADERS,
    strip_include_prefix = "include",
    deps = [
        ":core_headers",
        "@com_github_grpc_grpc//:grpc++",
    ],
)
