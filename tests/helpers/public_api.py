"""Lists the public API, one line for each name. To record an intended change, run:

python -m tests.helpers.public_api > tests/data/public_api.txt
"""

import importlib
import inspect
import typing
from enum import Enum

import attrs

PUBLIC_MODULES = [
    "",
    ".chat",
    ".errors",
    ".events",
    ".frames",
    ".items",
    ".rules",
    ".server",
    ".sse",
    ".testing",
    ".contrib.asgi",
    ".contrib.openai",
    ".contrib.mock",
    ".contrib.probe",
]
PROTOCOL_METHODS = {"__add__", "__contains__", "__enter__", "__getitem__"}


def format_default(value):
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    is_literal = value is None or isinstance(value, (bool, int, float, str, bytes)) or value == ()
    return repr(value) if is_literal else "..."


def format_signature(function):
    """Return the names, kinds and defaults of the parameters. Type checkers cover the annotations."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name == "self" or parameter.name.startswith("_"):
            continue
        if parameter.default is not parameter.empty:
            parameter = parameter.replace(default=Verbatim(format_default(parameter.default)))
        parameters.append(parameter.replace(annotation=parameter.empty))
    return str(inspect.Signature(parameters))


class Verbatim(str):
    __repr__ = str.__str__


def iterate_class_lines(path, cls):
    if issubclass(cls, Enum):
        yield from (f"{path}.{member.name} = {member.value!r}" for member in cls)
        return
    bases = [base.__name__ for base in cls.__mro__[1:] if is_public_class(base)]
    signature = "" if issubclass(cls, Exception) or typing.is_protocol(cls) else format_signature(cls)
    yield f"class {path}{signature}" + (f" < {', '.join(bases)}" if bases else "")

    # What a public base class defines is listed there.
    inherited_classes = {
        ancestor for base in cls.__mro__[1:] if is_public_class(base) for ancestor in base.__mro__
    }
    own_classes = [base for base in cls.__mro__ if is_own_class(base) and base not in inherited_classes]
    field_names = {field.name for field in attrs.fields(cls)} if attrs.has(cls) else set()
    for name in sorted({name for base in own_classes for name in vars(base)} - field_names):
        if name.startswith("_") and name not in PROTOCOL_METHODS:
            continue
        member = getattr(cls, name)
        if isinstance(member, str):
            yield f"{path}.{name} = {member!r}"
        else:
            yield f"{path}.{name}{format_signature(member) if inspect.isroutine(member) else ''}"


def is_own_class(cls):
    return cls.__module__.startswith("streamproto")


def is_public_class(cls):
    if not is_own_class(cls):
        return issubclass(cls, Exception) or cls is dict
    return any(cls.__name__ in module.__all__ for module in import_public_modules())


def import_public_modules():
    return [importlib.import_module(f"streamproto{suffix}") for suffix in PUBLIC_MODULES]


def iterate_api_lines():
    paths_by_class = {}
    for module in import_public_modules():
        for name in sorted(module.__all__):
            path = f"{module.__name__}.{name}"
            value = getattr(module, name)
            if inspect.isclass(value) and value in paths_by_class:
                yield f"{path} is {paths_by_class[value]}"
            elif inspect.isclass(value):
                paths_by_class[value] = path
                yield from iterate_class_lines(path, value)
            else:
                yield f"{path}{format_signature(value) if inspect.isroutine(value) else ''}"


if __name__ == "__main__":
    print(*iterate_api_lines(), sep="\n")
