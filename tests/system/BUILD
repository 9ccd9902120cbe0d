load("@rules_cc//cc:defs.bzl", "cc_test")

# A program of its own, since it changes the whole process.
cc_test(
    name = "system_test",
    srcs = glob(["*_test.cc"]) + ["loops.h"],
    linkopts = ["-ldl"],
    deps = [
        "//:fake_time",
        "//:faults",
        "//:scripted_server",
        "//interceptor/src/transport",
        "//tests/calls:common",
    ],
)
