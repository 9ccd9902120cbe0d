"""grpc-retry's dependencies, for users of installed libraries."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":system_repository.bzl", "system_repository")

# Each label under absl/, whose pkg-config module is absl_<name> unless given.
_ABSEIL = {
    "algorithm:container": "algorithm_container",
    "base:base": None,
    "base:core_headers": None,
    "container:flat_hash_map": None,
    "container:flat_hash_set": None,
    "container:inlined_vector": None,
    "flags:flag": "flags",
    "flags:parse": "flags_parse",
    "functional:function_ref": None,
    "hash:hash": None,
    "random:bit_gen_ref": "random_bit_gen_ref",
    "random:random": "random_random",
    "status:status": None,
    "status:statusor": None,
    "strings:cord": None,
    "strings:str_format": None,
    "strings:strings": None,
    "synchronization:synchronization": None,
    "time:time": None,
    "types:span": None,
}

_PROTOBUF_BUILD = """
KNOWN = ["any", "descriptor", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers"]
[proto_library(
    name = name + "_proto",
    srcs = ["include/google/protobuf/%s.proto" % name],
    strip_import_prefix = "include",
) for name in KNOWN]
proto_lang_toolchain(
    name = "cc_toolchain",
    command_line = "--cpp_out=$(OUT)",
    blacklisted_protos = [name + "_proto" for name in KNOWN],
    runtime = ":protobuf",
)
"""

def _native(*rules):
    return "".join(["def %s(**kwargs):\n    native.%s(**kwargs)\n" % (rule, rule) for rule in rules])

def _libraries():
    maybe(
        system_repository,
        name = "com_google_absl",
        includes = ["absl"],
        libraries = {
            "absl/" + label: ["absl_" + (module or label.split(":")[1])]
            for label, module in _ABSEIL.items()
        },
    )
    maybe(
        system_repository,
        name = "com_google_protobuf",
        includes = ["google/protobuf", "utf8_range.h", "utf8_validity.h"],
        libraries = {":protobuf": ["protobuf"]},
        deps = ["@com_google_absl//:headers"],
        tools = [":protoc"],
        build = _PROTOBUF_BUILD,
        files = {
            "bazel/BUILD": "",
            "bazel/cc_proto_library.bzl": _native("cc_proto_library"),
            "bazel/proto_library.bzl": _native("proto_library"),
        },
    )
    maybe(
        system_repository,
        name = "com_github_grpc_grpc",
        includes = ["grpc", "grpcpp"],
        libraries = {":grpc++": ["grpc++"]},
        deps = ["@com_google_protobuf//:protobuf"],
        tools = ["src/compiler:grpc_cpp_plugin"],
        files = {"bazel/BUILD": ""},
        copies = {Label("//bazel:system_grpc_rules.bzl"): "bazel/cc_grpc_library.bzl"},
    )

    # Bazel looks for this one only if a target uses it.
    maybe(
        system_repository,
        name = "com_google_googletest",
        includes = ["gtest", "gmock"],
        libraries = {":gtest": ["gmock"], ":gtest_main": ["gmock_main"]},
    )

def _stand_ins():
    """Replaces what Bazel 7 and older would download for a C++ build."""
    maybe(system_repository, name = "rules_cc", files = {
        "cc/BUILD": "",
        "cc/defs.bzl": _native("cc_binary", "cc_import", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"),
    })
    maybe(system_repository, name = "rules_java", files = {
        "java/BUILD": "",
        "java/defs.bzl": _native("java_binary", "java_import", "java_library", "java_runtime", "java_test", "java_toolchain"),
    })
    maybe(system_repository, name = "rules_python", files = {
        "python/BUILD": "",
        "python/defs.bzl": _native("py_binary", "py_library", "py_test"),
    })
    maybe(system_repository, name = "bazel_skylib", files = {
        "bzl_library.bzl": "def bzl_library(name, **_kwargs):\n    native.filegroup(name = name)\n",
    })
    maybe(
        system_repository,
        name = "remote_coverage_tools",
        build = '[filegroup(name = name, srcs = ["no.sh"]) for name in ["coverage_report_generator", "lcov_merger"]]\n',
        files = {"no.sh": "#!/bin/sh\necho 'bazel coverage needs the real remote_coverage_tools' >&2\nexit 1\n"},
    )

# buildifier: disable=unnamed-macro
def grpc_retry_system_deps():
    """Declares the installed gRPC, Protobuf and Abseil under their upstream names.

    It downloads nothing. A repository that is declared before this is kept, so
    declare your own rules_cc, bazel_skylib and the like first.
    """
    together = ["com_github_grpc_grpc", "com_google_protobuf", "com_google_absl"]
    declared = [name for name in together if native.existing_rule(name)]
    if declared and declared != together:
        fail("%s is declared already, and the installed gRPC would link a second copy. Declare all of %s, or none." % (declared, together))
    _libraries()
    _stand_ins()
