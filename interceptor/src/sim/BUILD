load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "sim",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//tests/sim:__pkg__",
        "//tools:__pkg__",
    ],
    deps = [
        "//interceptor/src/base",
        "//interceptor/src/call",
        "//interceptor/src/engine",
        "//interceptor/src/options",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)
