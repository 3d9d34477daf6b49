import ast
import graphlib
import re

from tests.support import ROOT, run_python

# A layer may import only those before it.
LAYERS = [
    "errors", "display", "_core", "tensors", "targets", "memory", "native", "opencl", "formats",
    "image", "programs", "services", "onnxruntime", "comparing", "ray", "installation", "profiler",
    "cli", "__main__",
]  # fmt: skip


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for parts in ((prefix + alias.name).split(".") for alias in node.names):
                if parts[0] == "pytensor" and parts[1:2] and parts[1] in LAYERS:
                    yield parts[1]


def test_imports_point_one_way():
    package = ROOT / "pytensor"
    upwards = [
        f"{path.relative_to(ROOT)} imports {layer}"
        for path in package.rglob("*.py")
        if path != package / "__init__.py"
        for own in [path.relative_to(package).parts[0].removesuffix(".py")]
        for layer in imported_layers(path)
        if LAYERS.index(layer) > LAYERS.index(own)
    ]
    assert upwards == []


def test_no_file_name_starts_with_an_underscore_but_the_compiled_core():
    """`__all__` and the manual say what is public. A file's name does not."""
    marked = {
        part
        for path in (ROOT / "pytensor").rglob("*.py")
        for part in path.relative_to(ROOT).parts
        if re.match("_[^_]", part)
    }
    assert marked == {"_core"}


def test_importing_the_package_loads_only_cffi_and_numpy():
    printed = run_python("""
        import sys
        before = set(sys.modules)
        import pytensor
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*sorted(loaded - sys.stdlib_module_names), "multiprocessing" in loaded)
    """)
    assert printed.split() == ["_cffi_backend", "numpy", "pytensor", "False"]


# The C folders, likewise. Every one may include the public headers.
C_LAYERS = ["include", "base", "memory", "core", "copy", "image", "run", "services", "python"]


def c_includes():
    """For each C file, the files of ours that it includes, all relative to csrc."""
    csrc = ROOT / "csrc"
    return {
        path.relative_to(csrc): {
            found.relative_to(csrc)
            for name in re.findall(r'^#include "(.+)"', path.read_text(encoding="utf-8"), re.M)
            for found in (folder / name for folder in (path.parent, csrc, csrc / "include"))
            if found.exists()
        }
        for pattern in ("*.[ch]", "*.hpp")
        for path in csrc.rglob(pattern)
    }


def circle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return [str(node) for node in error.args[1]]
    return []


def python_imports():
    """For each module, those of ours that it imports, even inside a function or for its types."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "pytensor").rglob("*.py*")
        if path.suffix in (".py", ".pyi")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                graph[module].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module].update(name if name in paths else node.module for name in inner)
    return {module: used & paths.keys() - {module} for module, used in graph.items()}


def test_python_modules_form_no_circle():
    graph = python_imports()
    # It is the list of public names, which the commands use as any program would.
    del graph["pytensor"]
    assert circle_in(graph) == []


def test_c_folders_include_one_way():
    upwards = [
        f"{path} includes {header}"
        for path, headers in c_includes().items()
        for header in headers
        if C_LAYERS.index(header.parts[0]) > C_LAYERS.index(path.parts[0])
    ]
    assert upwards == []


def test_c_headers_form_no_circle():
    assert circle_in(c_includes()) == []


def test_c_modules_form_no_circle():
    """A module is a source file together with the header of the same name."""
    modules = {}
    for path, headers in c_includes().items():
        if path.parts[0] != "include":
            module = path.with_suffix("")
            used = {header.with_suffix("") for header in headers} - {module}
            modules.setdefault(module, set()).update(used)
    assert circle_in(modules) == []


def test_calls_in_the_c_libraries_form_no_circle():
    """Includes cannot show this: a public header does not say which file defines a function."""
    comments_and_strings = re.compile(r"""/\*.*?\*/|(["'])(?:\\.|.)*?\1""", re.S)
    code = {
        path.relative_to(ROOT): comments_and_strings.sub("", path.read_text(encoding="utf-8"))
        for path in (ROOT / "csrc").rglob("*.c")
        if path.parent.name != "python"  # whose classes' methods make one another's objects
    }
    defined = {
        path: set(re.findall(r"^(?!static)\w[^(;=\n]*?(\w+)\([^;{]*\) {", text, re.M))
        for path, text in code.items()
    }
    calls = {}
    for path, text in code.items():
        own = re.findall(r"^static [^(;=\n]*?(\w+)\(", text, re.M)
        called = set(re.findall(r"(?<![\w.>])(\w+)\(", text)) - defined[path] - set(own)
        calls[path] = {other for other, names in defined.items() if names & called}
    assert any(calls.values())
    assert circle_in(calls) == []
