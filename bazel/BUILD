exports_files(["system_grpc_rules.bzl"])
