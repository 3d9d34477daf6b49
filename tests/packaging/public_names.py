"""Lists everything that Python code and scripts may rely on. To record the list as it is now:

python -m tests.packaging.public_names
"""

import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

import click

import pytensor
import pytensor.cli

RECORD = Path(__file__).with_suffix(".txt")

# What makes an object work with `with`, `for`, `[]`, `len` and other libraries.
PROTOCOLS = {
    "__array__", "__call__", "__contains__", "__dlpack__", "__dlpack_device__", "__enter__",
    "__getitem__", "__iter__", "__len__", "__setitem__",
}  # fmt: skip


def public_modules():
    """The package, and each module directly in it that says what it exports."""
    names = [each.name for each in pkgutil.iter_modules(pytensor.__path__)]
    modules = [import_module(f"pytensor.{name}") for name in names if not name.startswith("_")]
    inner = ("pytensor.cli", "pytensor.formats")
    return [pytensor, *(m for m in modules if hasattr(m, "__all__") and m.__name__ not in inner)]


def signature(function):
    """Names, kinds and plain defaults, without what varies between Pythons."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return ""
    bare = []
    for each in parameters:
        is_plain = each.default is each.empty or isinstance(each.default, str | int | float | None)
        if each.name not in ("self", "cls"):
            default = each.default if is_plain else ...
            bare.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def is_exported(kind):
    return kind.__name__ in pytensor.__all__ and getattr(pytensor, kind.__name__) is kind


def members_of(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("pytensor")]
    names = {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}
    members = {name: getattr(kind, name, None) for name in names}
    return {
        name + (signature(member) if inspect.isroutine(member) else "")
        for name, member in members.items()
        if name in PROTOCOLS or not name.startswith("_")
    }


def names_in_class(path, kind):
    """What it has from a base that is exported is listed there."""
    bases = [b for b in kind.__mro__[1:-1] if is_exported(b) or b.__module__ == "builtins"]
    yield path + signature(kind)
    yield from (f"{path} is a {base.__name__}" for base in bases if base is not BaseException)
    yield from (f"{path}.{name}" for name in members_of(kind).difference(*map(members_of, bases)))


def names_in_module(module):
    for name in module.__all__:
        path, member = f"{module.__name__}.{name}", getattr(module, name)
        if inspect.isclass(member):
            yield from names_in_class(path, member)
        else:
            yield path + (signature(member) if callable(member) else "")


def names_in_command(path, command):
    yield path
    options = [each for each in command.params if isinstance(each, click.Option)]
    yield from (f"{path} {flag}" for each in options for flag in each.opts + each.secondary_opts)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from names_in_command(f"{path} {name}", command.get_command(context, name))


def public_names():
    names = [name for module in public_modules() for name in names_in_module(module)]
    return sorted([*names, *names_in_command("$ pytensor", pytensor.cli.main)])


if __name__ == "__main__":
    RECORD.write_text("".join(f"{name}\n" for name in public_names()))
