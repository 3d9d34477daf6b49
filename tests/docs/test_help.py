"""Every public name has help, and the examples in it give what they show."""

import ast
import doctest
import inspect
from importlib import import_module

import pytest

from tests.packaging.public_names import public_modules
from tests.support import ROOT, need, need_installed

WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in (ROOT / "pytensor").rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_in_a_modules_help_run(name):
    module = import_module(name)
    if "onnx.parser" in inspect.getsource(module):
        need("onnx"), need_installed("onnxruntime")
    # A class may give a public module as its own, which would hide it from `doctest.testmod`.
    tree, runner = ast.parse(inspect.getsource(module)), doctest.DocTestRunner(verbose=False)
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef)):
            text, place = ast.get_docstring(node) or "", getattr(node, "name", name)
            runner.run(doctest.DocTestParser().get_doctest(text, vars(module), place, name, 0))
    assert runner.tries and not runner.failures


def public_things():
    for module in public_modules():
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isclass(thing) or inspect.isfunction(thing):
                yield f"{module.__name__}.{name}", thing
            for member in dir(thing) if inspect.isclass(thing) else ():
                found = getattr(thing, member, None)
                code = found.fget if isinstance(found, property) else found
                is_ours = (getattr(code, "__module__", None) or "").startswith("pytensor")
                if member[0] != "_" and inspect.isroutine(code) and is_ours:
                    yield f"{module.__name__}.{name}.{member}", found


def test_every_public_name_has_help_that_starts_with_a_sentence():
    first_lines = {
        name: (inspect.getdoc(x) or "").partition("\n")[0] for name, x in public_things()
    }
    assert len(first_lines) > 100
    assert [name for name, line in first_lines.items() if not line.endswith((".", '."'))] == []
