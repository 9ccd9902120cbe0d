load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "etcd_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//examples/etcd:local_etcd",
        "//tests/calls:common",
    ],
)
