load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "grpc-retry",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//:__pkg__"],
    deps = [
        "//interceptor/src/config",
        "//interceptor/src/engine",
        "//interceptor/src/options",
        "@com_google_absl//absl/strings:str_format",
    ],
)
