load("@rules_cc//cc:defs.bzl", "cc_test")

# A program of its own, since it replaces functions of the C library.
cc_test(
    name = "system_test",
    srcs = glob(["*_test.cc"]),
    linkopts = ["-ldl"],
    deps = ["//tests/calls:common"],
)
