"""A repository of installed libraries, which pkg-config finds."""

# Each library exports all of the repository's headers, for the layering check.
_HEADERS = """
filegroup(name = "files", srcs = glob(["include/**"], allow_empty = True))
cc_library(name = "headers", textual_hdrs = [":files"], includes = ["include"])
"""

def _pkg_config(ctx, flag, modules):
    result = ctx.execute([ctx.os.environ.get("PKG_CONFIG", "pkg-config"), flag] + modules)
    if result.return_code:
        fail("pkg-config cannot find %s; is its -dev package installed?\n%s" % (modules, result.stderr))
    return [word for word in result.stdout.strip().split(" ") if word]

def _unique(words):
    return {word: None for word in words}.keys()

def _library(ctx, name, modules):
    flags = _pkg_config(ctx, "--libs", modules)
    folders = _unique([flag for flag in flags if flag.startswith("-L")])

    # A library must follow all those that need it, so its last mention stays.
    libraries = reversed(_unique([
        flag
        for flag in reversed(flags)
        if flag.startswith("-l") or flag == "-pthread"
    ]))
    defines = _unique([
        flag[2:]
        for flag in _pkg_config(ctx, "--cflags-only-other", modules)
        if flag.startswith("-D")
    ])
    return "cc_library(name = %r, textual_hdrs = ['//:files'], deps = %r, defines = %r, linkopts = %r)\n" % (
        name,
        ["//:headers"] + ctx.attr.deps,
        defines,
        folders + ["-Wl,-rpath," + folder[2:] for folder in folders] + libraries,
    )

def _impl(ctx):
    builds = {"": _HEADERS}
    first = ctx.attr.libraries.values()[0] if ctx.attr.libraries else None
    for name in ctx.attr.includes:
        installed = ctx.path(_pkg_config(ctx, "--variable=includedir", first)[0] + "/" + name)
        if installed.exists:
            ctx.symlink(installed, "include/" + name)
    for label, modules in ctx.attr.libraries.items():
        package, name = label.split(":")
        builds[package] = builds.get(package, "") + _library(ctx, name, modules)
    for label in ctx.attr.tools:
        package, name = label.split(":")

        # Never from PATH, since it must match the headers.
        tool = ctx.path(_pkg_config(ctx, "--variable=prefix", first)[0] + "/bin/" + name)
        if not tool.exists:
            fail("%s is missing; on Debian, install protobuf-compiler-grpc" % tool)
        ctx.symlink(tool, "./%s/%s" % (package, name))
        builds[package] = builds.get(package, "") + "exports_files([%r])\n" % name
    builds[""] += ctx.attr.build
    for package, text in builds.items():
        ctx.file("./%s/BUILD" % package, 'package(default_visibility = ["//visibility:public"])\n' + text)
    for path, text in ctx.attr.files.items():
        ctx.file(path, text)
    for label, path in ctx.attr.copies.items():
        ctx.template(path, label)

system_repository = repository_rule(
    implementation = _impl,
    attrs = {
        "build": attr.string(doc = "More text for the top BUILD file."),
        "copies": attr.label_keyed_string_dict(allow_files = True, doc = "Files to copy in, and where."),
        "deps": attr.string_list(doc = "What every library depends on."),
        "files": attr.string_dict(doc = "Files to write, and their text."),
        "includes": attr.string_list(doc = "The installed headers and header folders to show."),
        "libraries": attr.string_list_dict(doc = "The pkg-config modules for each label."),
        "tools": attr.string_list(doc = "The labels of installed programs."),
    },
    environ = ["PKG_CONFIG", "PKG_CONFIG_PATH"],
    configure = True,
)
