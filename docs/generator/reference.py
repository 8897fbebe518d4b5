"""Renders the API reference, one page for each public module, from griffe's model of the source."""

import importlib
import re
from collections.abc import Iterator
from enum import StrEnum

import griffe

from . import DOCS_DIRECTORY, GENERATED_NOTICE
from .docstrings import format_list_item, get_attribute_descriptions, render_docstring
from .signatures import format_constructor, format_function, format_variable, get_definition

_SUBMODULE_NAMES = (
    "errors",
    "events",
    "items",
    "frames",
    "rules",
    "server",
    "chat",
    "sse",
    "testing",
    "contrib.asgi",
    "contrib.openai",
    "contrib.mock",
    "contrib.probe",
)
_STANDARD_BASES: tuple[type, ...] = (Exception, StrEnum, dict)
_SPECIAL_METHODS = {"__add__", "__contains__", "__enter__", "__getitem__", "__iter__"}
# Users receive instances of these classes from the library, and never construct them.
_CLASSES_WITHOUT_PUBLIC_CONSTRUCTOR = {"Command", "ErrorReport", "Job", "Result", "Steer", "Turn", "Update"}


def render_reference_pages() -> dict[str, str]:
    """Return the text of each page, by file name."""
    package = griffe.load("streamproto", search_paths=[DOCS_DIRECTORY.parent], allow_inspection=False)
    assert isinstance(package, griffe.Module)
    modules: list[griffe.Module] = [package, *(package[name] for name in _SUBMODULE_NAMES)]
    # The package comes first, so a name that a submodule also exports is documented in the submodule.
    home_modules = {export.path: module for module in modules for export in _get_exports(module)}
    pages = {_get_file_name(module): _ModulePage(module, home_modules).render_page() for module in modules}
    pages["README.md"] = _render_index(modules)
    return pages


def _render_index(modules: list[griffe.Module]) -> str:
    rows = ["| Module | Contents |", "|---|---|"]
    for module in modules:
        summary = render_docstring(module)[0].split("\n\n")[0].replace("\n", " ")
        rows.append(f"| [`{module.path}`]({_get_file_name(module)}) | {summary} |")
    introduction = "These pages list every public name. All other modules and names are private."
    return _join_blocks(["# API reference", GENERATED_NOTICE, introduction, "\n".join(rows)])


class _ModulePage:
    """The page of one module.

    Args:
        module: The module.
        home_modules: For the path of each public definition, the module whose page documents it.
    """

    def __init__(self, module: griffe.Module, home_modules: dict[str, griffe.Module]) -> None:
        self._module = module
        self._home_modules = home_modules
        self._method_headings: dict[str, str] = {}
        self._type_aliases: dict[str, str] = {}

    def render_page(self) -> str:
        exports = _get_exports(self._module)
        own_exports = [export for export in exports if self._home_modules[export.path] is self._module]
        reexports = [export for export in exports if self._home_modules[export.path] is not self._module]

        blocks = [f"# `{self._module.path}`", GENERATED_NOTICE, *render_docstring(self._module)]
        blocks.append("**Contents:** " + ", ".join(map(self._format_link, own_exports)))
        if reexports:
            blocks.append("**Also importable from here:** " + ", ".join(map(self._format_link, reexports)))
        for export in own_exports:
            blocks.append(f"## `{export.name}`")
            if isinstance(export, griffe.Class):
                blocks += self._render_class(export)
            else:
                blocks += self._render_definition(export)
        if self._type_aliases:
            blocks += ["## Type aliases", "The signatures above use these aliases, which are not exported."]
            blocks.append(_format_code("\n".join(sorted(self._type_aliases.values()))))
        return _join_blocks(blocks)

    def _render_definition(self, definition: griffe.Object) -> list[str]:
        self._collect_type_aliases(definition)
        if isinstance(definition, griffe.Function):
            signature = format_function(definition)
        else:
            assert isinstance(definition, griffe.Attribute | griffe.TypeAlias)
            signature = format_variable(definition)
        if "property" in definition.labels:
            signature = f"property {signature}"
        return [_format_code(signature), *render_docstring(definition)]

    def _render_class(self, cls: griffe.Class) -> list[str]:
        runtime_class = getattr(importlib.import_module(self._module.path), cls.name)
        has_public_constructor = cls.name not in _CLASSES_WITHOUT_PUBLIC_CONSTRUCTOR
        heading_code = (
            format_constructor(cls, runtime_class) if has_public_constructor else f"class {cls.name}"
        )
        blocks = [_format_code(heading_code)]
        public_bases = [base for base in cls.mro() if base.path in self._home_modules]
        base_names = [self._format_link(base) for base in public_bases]
        base_names += [f"`{base.__name__}`" for base in _STANDARD_BASES if issubclass(runtime_class, base)]
        if base_names:
            blocks.append("**Inherits from:** " + ", ".join(base_names))
        blocks += render_docstring(cls)
        if has_public_constructor and (initializer := cls.members.get("__init__")):
            self._collect_type_aliases(get_definition(initializer))

        descriptions = get_attribute_descriptions(cls)
        attribute_items = []
        shared_method_links = []
        member_blocks = []
        for member in _iter_own_members(cls, public_bases):
            is_documented_property = "property" in member.labels and member.has_docstring
            if isinstance(member, griffe.Attribute) and not is_documented_property:
                self._collect_type_aliases(member)
                description = descriptions.pop(member.name, " ".join(render_docstring(member)))
                attribute_items.append(format_list_item(f"`{format_variable(member)}`", description))
            elif heading := self._method_headings.get(member.path):  # from a shared private base class
                shared_method_links.append(f"[`{member.name}`](#{_get_anchor(heading)})")
            else:
                heading = self._method_headings[member.path] = f"{cls.name}.{member.name}"
                member_blocks += [f"### `{heading}`", *self._render_definition(member)]
        attribute_items += [format_list_item(f"`{name}`", text) for name, text in descriptions.items()]

        if attribute_items:
            blocks += ["**Attributes:**", "\n".join(attribute_items)]
        if shared_method_links:
            blocks.append("**Also has:** " + ", ".join(shared_method_links))
        return blocks + member_blocks

    def _collect_type_aliases(self, definition: griffe.Object) -> None:
        """Record the private type aliases in the annotations of `definition`, recursively."""
        for name in _iter_annotation_names(definition):
            if not name.canonical_path.startswith("streamproto."):
                continue
            try:
                target = get_definition(self._module.modules_collection[name.canonical_path])
            except KeyError:  # a type parameter
                continue
            is_new = target.path not in self._home_modules and target.path not in self._type_aliases
            if is_new and isinstance(target, griffe.Attribute | griffe.TypeAlias):
                self._type_aliases[target.path] = format_variable(target)
                self._collect_type_aliases(target)

    def _format_link(self, export: griffe.Object) -> str:
        home_module = self._home_modules[export.path]
        file_name = "" if home_module is self._module else _get_file_name(home_module)
        return f"[`{export.name}`]({file_name}#{_get_anchor(export.name)})"


def _get_exports(module: griffe.Module) -> list[griffe.Object]:
    """Return the public definitions, except modules, in alphabetical order."""
    # Some modules compute `__all__`, which griffe cannot evaluate.
    names = sorted(importlib.import_module(module.path).__all__, key=str.lower)
    if "__version__" in module.members:  # public, but by convention not in `__all__`
        names.append("__version__")
    definitions = [get_definition(module[name]) for name in names]
    return [definition for definition in definitions if not definition.is_module]


def _iter_own_members(cls: griffe.Class, public_bases: list[griffe.Class]) -> Iterator[griffe.Object]:
    """Yield the public members of `cls`, except those that it inherits through `public_bases`."""
    documented_paths = {ancestor.path for base in public_bases for ancestor in (base, *base.mro())}
    seen_names = set()
    for owner in (cls, *cls.mro()):
        for name, member in owner.members.items():
            is_public = not name.startswith("_") or name in _SPECIAL_METHODS
            if is_public and name not in seen_names and owner.path not in documented_paths:
                yield get_definition(member)
            seen_names.add(name)


def _iter_annotation_names(definition: griffe.Object) -> Iterator[griffe.ExprName]:
    expressions: list[str | griffe.Expr | None] = []
    if isinstance(definition, griffe.Function):
        expressions = [definition.returns, *(parameter.annotation for parameter in definition.parameters)]
    elif isinstance(definition, griffe.TypeAlias):
        expressions = [definition.value]
    elif isinstance(definition, griffe.Attribute):
        is_implicit_alias = "module-attribute" in definition.labels and definition.annotation is None
        expressions = [definition.value if is_implicit_alias else definition.annotation]
    for expression in expressions:
        if isinstance(expression, griffe.Expr):
            yield from (part for part in expression.iterate(flat=True) if isinstance(part, griffe.ExprName))


def _get_file_name(module: griffe.Module) -> str:
    return f"{module.name}.md"


def _get_anchor(heading: str) -> str:
    return re.sub(r"\W", "", heading).lower()


def _format_code(source: str) -> str:
    return f"```python\n{source}\n```"


def _join_blocks(blocks: list[str]) -> str:
    return "\n\n".join(blocks) + "\n"
