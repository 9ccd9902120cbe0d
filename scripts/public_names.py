"""Prints the library's public names, from the JSON syntax tree that Clang dumps.

scripts/lint compares them with interceptor/public_names.txt, so that a new name
shows in review. Each is a promise to users: add one only with its documentation.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

Node = dict[str, Any]

SCOPES = {"NamespaceDecl", "CXXRecordDecl", "EnumDecl"}
TEMPLATES = {"ClassTemplateDecl", "FunctionTemplateDecl", "TypeAliasTemplateDecl"}
MEMBERS = {
    "CXXMethodDecl",
    "EnumConstantDecl",
    "FieldDecl",
    "FunctionDecl",
    "TypeAliasDecl",
    "VarDecl",
}


def names_in(node: Node, prefix: str) -> Iterator[str]:
    name, kind = node.get("name", ""), node.get("kind")
    # A member that is defined outside its class is listed with that class.
    if node.get("isImplicit") or "parentDeclContextId" in node:
        return
    if name == "internal" or name.startswith(("operator", "gmock")):
        return
    if kind in TEMPLATES:
        for child in node["inner"]:
            yield from names_in(child, prefix)
    elif kind in MEMBERS:
        yield prefix + name
    elif kind in SCOPES and "inner" in node:
        if kind != "NamespaceDecl":
            yield prefix + name
        is_visible = node.get("tagUsed") != "class"
        for child in node["inner"]:
            if child["kind"] == "AccessSpecDecl":
                is_visible = child["access"] != "private"
            elif is_visible:
                yield from names_in(child, f"{prefix}{name}::")


def main() -> None:
    """Clang dumps one tree for each time that the namespace is opened."""
    text, end = sys.stdin.read(), 0
    names: set[str] = set()
    while (start := text.find("{", end)) >= 0:
        tree, end = json.JSONDecoder().raw_decode(text, start)
        if tree["kind"] == "NamespaceDecl" and tree["name"] == "grpc_retry":
            names.update(names_in(tree, ""))
    print(*sorted(name.removeprefix("grpc_retry::") for name in names), sep="\n")


if __name__ == "__main__":
    main()
