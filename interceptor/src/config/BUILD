load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "config",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//interceptor/src/bridge:__pkg__",
        "//tests/calls:__pkg__",
        "//tests/config:__pkg__",
        "//tools:__pkg__",
    ],
    deps = [
        "//interceptor/src/engine",
        "//interceptor/src/options",
        "//interceptor/src/policy",
        "//proto/grpc_retry/v1:config_cc_proto",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/types:span",
        "@com_google_protobuf//:protobuf",
    ],
)
