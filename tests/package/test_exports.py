"""Exported names, and their docstrings and signatures."""

import ast
import importlib
import inspect
from enum import Enum

import griffe
import pytest

import streamproto
from tests.helpers.paths import ROOT
from tests.helpers.sources import SOURCE_PATHS


def test_init_has_static_import_for_every_exported_name():
    tree = ast.parse(SOURCE_PATHS["streamproto"].read_text(encoding="utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert {alias.name for node in imports for alias in node.names} == {*streamproto.__all__, "__version__"}


@pytest.fixture(scope="module")
def parsed_modules():
    """Return griffe's model of the source, because the docstring of a constant does not exist at run time."""
    return griffe.load("streamproto", search_paths=[ROOT], allow_inspection=False).modules_collection


@pytest.mark.parametrize("name", sorted(name for name in SOURCE_PATHS if "._" not in name))
def test_public_name_is_in_all_and_has_docstring(name, parsed_modules):
    module = importlib.import_module(name)
    assert module.__doc__
    defined_names = {key for key, value in vars(module).items() if getattr(value, "__module__", None) == name}
    constants = {key for key in defined_names if not callable(getattr(module, key))}
    assert {key for key in defined_names - constants if not key.startswith("_")} <= set(module.__all__)
    for key in module.__all__:
        value = getattr(module, key)
        has_own_docstring = inspect.isclass(value) or inspect.isfunction(value) or inspect.ismodule(value)
        assert value.__doc__ if has_own_docstring else parsed_modules[name][key].docstring, key
        if not inspect.isclass(value):
            continue
        for member_name, member in vars(value).items():
            if not member_name.startswith("_") and (
                inspect.isfunction(member) or isinstance(member, property)
            ):
                inherited_docstrings = (
                    getattr(vars(base).get(member_name), "__doc__", None) for base in value.__mro__
                )
                assert any(inherited_docstrings), f"{key}.{member_name}"


def iterate_public_callables():
    for module_name in SOURCE_PATHS:
        if "._" in module_name:
            continue
        module = importlib.import_module(module_name)
        for name in getattr(module, "__all__", ()):
            value = getattr(module, name)
            if inspect.isclass(value) and not issubclass(value, (Enum, Exception)):
                yield name, value
                own_classes = [cls for cls in value.__mro__ if cls.__module__.startswith("streamproto")]
                for key in {key for cls in own_classes for key in vars(cls) if not key.startswith("_")}:
                    if callable(getattr(value, key)):
                        yield f"{name}.{key}", getattr(value, key)
            elif inspect.isroutine(value):
                yield name, value


def test_public_callables_keep_docstring_and_annotated_signature():
    callables = dict(iterate_public_callables())
    assert {"parse", "ResponseStream.feed", "Result.parse", "OutputTextDelta"} <= callables.keys()
    for name, value in callables.items():
        signature = inspect.signature(value)
        assert inspect.getdoc(value), name
        assert inspect.isclass(value) or signature.return_annotation is not signature.empty, name


def test_top_level_package_has_no_public_name_outside_all():
    names = {key for key, value in vars(streamproto).items() if not inspect.ismodule(value)}
    assert {key for key in names if not key.startswith("_")} <= set(streamproto.__all__)
