"""The API reference, compared with the recorded public API and with run-time docstrings.

These tests read only the Markdown files, and do not use the generator.
"""

import functools
import inspect
import pkgutil
import re

import pytest

from ..helpers.manual import REFERENCE_DIRECTORY, ROOT

API_LINE = re.compile(
    r"(?P<is_class>class )?(?P<path>[\w.]+)(?:\((?P<parameters>.*)\))?"
    r"(?: < (?P<bases>.+)| = (?P<value>.+)| is [\w.]+)?"
)
RECORDED_LINES = (ROOT / "tests/data/public_api.txt").read_text(encoding="utf-8").splitlines()
API_ENTRIES = [API_LINE.fullmatch(line) for line in RECORDED_LINES]
MODULE_NAMES = [
    "asgi",
    "chat",
    "errors",
    "events",
    "frames",
    "items",
    "mock",
    "openai",
    "probe",
    "rules",
    "server",
    "sse",
    "testing",
]
LIBRARY_CONSTRUCTED_CLASSES = [
    f"streamproto.{name}"
    for name in ("Command", "ErrorReport", "Result", "Steer", "Turn", "Update", "server.Job")
]
BASE_NAMES_BY_CLASS = {entry["path"]: (entry["bases"] or "").split(", ") for entry in API_ENTRIES}


def split_path(path):
    """Return the page, the exported name, and the member's name or None."""
    names = path.replace(".contrib.", ".").split(".")[1:]
    page_name = names.pop(0) if names[0] in MODULE_NAMES and len(names) > 1 else "streamproto"
    return page_name, names[0], names[1] if len(names) > 1 else None


@functools.cache
def read_page(page_name):
    return (REFERENCE_DIRECTORY / f"{page_name}.md").read_text(encoding="utf-8")


def find_section(text, heading):
    """Return the text under `heading`, with its subsections, or an empty string."""
    level = heading.count("#")
    match = re.search(rf"^{re.escape(heading)}$(.*?)(?=^#{{1,{level}}} |\Z)", text, re.MULTILINE | re.DOTALL)
    return match[1] if match else ""


def find_export(page_name, name):
    """Return the section of an exported name, which can be on the page that a link names."""
    link = re.search(rf"\[`{name}`\]\((\w+)\.md#", read_page(page_name))
    return find_section(read_page(link[1] if link else page_name), f"## `{name}`")


def find_member(page_name, class_name, member_name):
    """Return the section or the list item that documents a member, or an empty string."""
    class_text = find_export(page_name, class_name)
    if link := re.search(rf"\[`{member_name}`\]\(#(\w+){member_name}\)", class_text):
        class_name = re.search(rf"^## `({link[1]})`", read_page(page_name), re.MULTILINE | re.IGNORECASE)[1]
        class_text = find_export(page_name, class_name)
    attributes_text = class_text.partition("**Attributes:**")[2].partition("\n### ")[0]
    list_item = re.search(rf"^- `{member_name}\b.*(\n  .*)*", attributes_text, re.MULTILINE)
    return list_item[0] if list_item else find_section(class_text, f"### `{class_name}.{member_name}`")


def find_documentation(entry):
    page_name, name, member_name = split_path(entry["path"])
    if member_name is None:
        return find_export(page_name, name)
    class_names = [name, *BASE_NAMES_BY_CLASS.get(entry["path"].rpartition(".")[0], [])]
    texts = [find_member(page_name, class_name, member_name) for class_name in class_names]
    return next(filter(None, texts), "")


def select_entries(page_name):
    entries = [entry for entry in API_ENTRIES if split_path(entry["path"])[0] == page_name]
    assert entries
    return [entry for entry in entries if not inspect.ismodule(pkgutil.resolve_name(entry["path"]))]


for_each_page = pytest.mark.parametrize("page_name", ["streamproto", *MODULE_NAMES])


@for_each_page
def test_reference_documents_every_recorded_name(page_name):
    assert [entry["path"] for entry in select_entries(page_name) if not find_documentation(entry)] == []


def test_reference_documents_the_version_attribute():
    assert "__version__" in find_export("streamproto", "__version__")


@for_each_page
def test_reference_signatures_annotate_every_recorded_parameter(page_name):
    missing_parameters = []
    for entry in select_entries(page_name):
        if entry["path"] in LIBRARY_CONSTRUCTED_CLASSES:
            continue
        signature = find_documentation(entry).partition("```python")[2].partition("```")[0]
        for name in re.findall(r"(?:^|, )\**(\w+)", entry["parameters"] or ""):
            if not re.search(rf"\b{name}: \S", signature):
                missing_parameters.append(f"{entry['path']}({name})")
    assert missing_parameters == []


@pytest.mark.parametrize("path", LIBRARY_CONSTRUCTED_CLASSES)
def test_reference_shows_no_constructor_for_class_that_only_the_library_constructs(path):
    page_name, name, _ = split_path(path)
    assert find_export(page_name, name).strip().startswith(f"```python\nclass {name}\n```")


@for_each_page
def test_reference_shows_every_recorded_constant_value(page_name):
    entries = [entry for entry in select_entries(page_name) if entry["value"]]
    assert [entry["path"] for entry in entries if entry["value"] not in find_documentation(entry)] == []


@for_each_page
def test_reference_contains_every_line_of_each_docstring(page_name):
    def normalize_text(text):
        return " ".join(re.findall(r"\w+", text))

    missing_lines = []
    for entry in select_entries(page_name):
        value = pkgutil.resolve_name(entry["path"])
        # A field's property is created at run time, and has no docstring in the source.
        is_source_property = isinstance(value, property) and "<locals>" not in getattr(
            value.fget, "__qualname__", "<locals>"
        )
        if not (inspect.isclass(value) or inspect.isroutine(value) or is_source_property):
            continue
        documentation = normalize_text(find_documentation(entry))
        for line in (value.__doc__ or "").splitlines():
            # The reference formats the titles of sections, and the names of their entries.
            text = normalize_text(re.sub(r"^\s*\**\w+:", "", line))
            if text not in documentation:
                missing_lines.append(f"{entry['path']}: {line.strip()}")
    assert missing_lines == []
