load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "observers",
    srcs = glob(["*.cc"]),
    visibility = [
        "//:__pkg__",
    ],
    deps = [
        "//interceptor:headers",
        "//interceptor/src/base",
        "//interceptor/src/options",
        "//interceptor/src/policy",
        "@com_google_absl//absl/strings:str_format",
    ],
)
