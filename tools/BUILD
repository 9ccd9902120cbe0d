load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "grpc-retry",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//:__pkg__"],
    deps = [
        "//interceptor/src/call",
        "//interceptor/src/config",
        "//interceptor/src/engine",
        "//interceptor/src/options",
        "//interceptor/src/policy",
        "//interceptor/src/sim",
        "@com_google_absl//absl/strings:str_format",
    ],
)
