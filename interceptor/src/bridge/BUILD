load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "bridge",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:__pkg__",
        "//tests/calls:__pkg__",
    ],
    deps = [
        "//interceptor/src/call",
        "//interceptor/src/config",
        "//interceptor/src/engine",
        "//interceptor/src/options",
        "//interceptor/src/policy",
        "//interceptor/src/transport",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings:str_format",
    ],
)
