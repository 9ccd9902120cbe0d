"""Makes a Bazel module registry from what a WORKSPACE build has fetched.

    local_registry.py OUTPUT_BASE REGISTRY

Every version of a module is served by the installed library, so this checks the
wiring of MODULE.bazel, and not the public registry's modules. Each states the
dependencies and the Bazel requirement of the real one, and Bazel enforces them.
"""

import json
import pathlib
import re
import shutil
import sys

REPOSITORIES = {
    "abseil-cpp": "com_google_absl",
    "grpc": "com_github_grpc_grpc",
    "protobuf": "com_google_protobuf",
    "rules_cc": "rules_cc",
}
# From the Bazel Central Registry: what each version needs of the modules above, and
# of Bazel. A gRPC or Protobuf that is not listed here is refused.
NEEDS = {
    ("grpc", "1.69.0"): {"abseil-cpp": "20240722.0", "protobuf": "29.0", "rules_cc": "0.0.16"},
    # The real one asks for no more than that gRPC does.
    ("protobuf", "29.0"): {"abseil-cpp": "20240722.0", "rules_cc": "0.0.16"},
    ("protobuf", "35.1.bcr.1"): {"abseil-cpp": "20250512.1", "rules_cc": "0.0.17"},
}
BAZEL_NEEDED = {("protobuf", "35.1.bcr.1"): [">=8.0.0"]}
HOST = 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")\n'


def module_file(name: str, version: str) -> str:
    bazel = BAZEL_NEEDED.get((name, version), [])
    text = f'module(name = "{name}", version = "{version}", bazel_compatibility = {bazel})\n'
    for need, least in NEEDS.get((name, version), {}).items():
        repository = REPOSITORIES[need]
        text += f'bazel_dep(name = "{need}", version = "{least}", repo_name = "{repository}")\n'
    return text + (HOST if name == "platforms" else "")


def main(output_base: pathlib.Path, registry: pathlib.Path) -> None:
    bazel = (output_base / "install").resolve()
    root = pathlib.Path(__file__).resolve().parent.parent
    wanted = {"platforms": ["0.0.7"]}  # For Bazel's own local_config_platform.
    for file in (bazel / "embedded_tools/MODULE.bazel", root / "MODULE.bazel"):
        pattern = r'bazel_dep\(name = "(.+?)", version = "(.+?)"'
        for name, version in re.findall(pattern, file.read_text()):
            wanted.setdefault(name, []).append(version)

    for (name, version), needs in NEEDS.items():
        for module, least in {name: version, **needs}.items():
            wanted.setdefault(module, []).append(least)
    declared = (root / "MODULE.bazel").read_text()
    for module in re.findall(r'name = "(grpc|protobuf)", version = "(.+?)"', declared):
        if module not in NEEDS:
            raise SystemExit(f"add what the real {' '.join(module)} needs to {__file__}")

    for name, versions in wanted.items():
        source = registry / "sources" / name
        if name == "platforms":
            shutil.copytree(bazel / name, source)
        elif name in REPOSITORIES:
            fetched = output_base / "external" / REPOSITORIES[name]
            shutil.copytree(fetched, source, symlinks=True)
        else:
            source.mkdir(parents=True)  # A C++ build never reads it.
        for version in versions:
            entry = registry / "modules" / name / version
            entry.mkdir(parents=True, exist_ok=True)
            text = module_file(name, version)
            (entry / "MODULE.bazel").write_text(text)
            (source / "MODULE.bazel").write_text(text)
            place = {"type": "local_path", "path": name}
            (entry / "source.json").write_text(json.dumps(place))
    (registry / "bazel_registry.json").write_text('{"module_base_path": "sources"}')


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]))
