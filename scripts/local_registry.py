"""Makes a Bazel module registry from what a WORKSPACE build has fetched.

    local_registry.py OUTPUT_BASE REGISTRY

Every version of a module is served by the installed library, so this checks the
wiring of MODULE.bazel, and not the public registry's modules.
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
NEEDS = {"grpc": ["protobuf", "rules_cc"], "protobuf": ["abseil-cpp"]}
HOST = 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")\n'


def main(output_base: pathlib.Path, registry: pathlib.Path) -> None:
    bazel = (output_base / "install").resolve()
    root = pathlib.Path(__file__).resolve().parent.parent
    wanted = {"platforms": ["0.0.7"]}  # For Bazel's own local_config_platform.
    for file in (bazel / "embedded_tools/MODULE.bazel", root / "MODULE.bazel"):
        pattern = r'bazel_dep\(name = "(.+?)", version = "(.+?)"'
        for name, version in re.findall(pattern, file.read_text()):
            wanted.setdefault(name, []).append(version)

    for name, versions in wanted.items():
        source = registry / "sources" / name
        body = "".join(
            f'bazel_dep(name = "{need}", version = "{wanted[need][-1]}", '
            f'repo_name = "{REPOSITORIES[need]}")\n'
            for need in NEEDS.get(name, [])
        )
        if name == "platforms":
            shutil.copytree(bazel / name, source)
            body = HOST
        elif name in REPOSITORIES:
            fetched = output_base / "external" / REPOSITORIES[name]
            shutil.copytree(fetched, source, symlinks=True)
        else:
            source.mkdir(parents=True)  # A C++ build never reads it.
        for version in versions:
            entry = registry / "modules" / name / version
            entry.mkdir(parents=True, exist_ok=True)
            text = f'module(name = "{name}", version = "{version}")\n{body}'
            (entry / "MODULE.bazel").write_text(text)
            (source / "MODULE.bazel").write_text(text)
            place = {"type": "local_path", "path": name}
            (entry / "source.json").write_text(json.dumps(place))
    (registry / "bazel_registry.json").write_text('{"module_base_path": "sources"}')


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]))
