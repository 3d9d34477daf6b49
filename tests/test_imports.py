import ast

from tests.support import ROOT, run_python

# A layer may import only those before it.
LAYERS = [
    "errors", "_core", "tensors", "targets", "memory", "native", "opencl", "formats", "image",
    "programs", "services", "ray", "_config", "cli", "__main__",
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


def test_importing_the_package_loads_only_cffi_and_numpy():
    printed = run_python("""
        import sys
        before = set(sys.modules)
        import pytensor
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*sorted(loaded - sys.stdlib_module_names), "multiprocessing" in loaded)
    """)
    assert printed.split() == ["_cffi_backend", "numpy", "pytensor", "False"]
