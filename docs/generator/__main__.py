"""Writes the generated pages."""

from pathlib import Path

from . import DOCS_DIRECTORY
from .excerpts import update_excerpts
from .reference import render_reference_pages
from .rules import render_rules_page
from .scenarios import render_scenarios_page


def render_pages() -> dict[Path, str]:
    """Return the up-to-date text of every page under `docs/`, by path."""
    pages = {path: update_excerpts(path.read_text(encoding="utf-8")) for path in DOCS_DIRECTORY.glob("*.md")}
    pages[DOCS_DIRECTORY / "rules.md"] = render_rules_page()
    pages[DOCS_DIRECTORY / "scenarios.md"] = render_scenarios_page()
    for file_name, text in render_reference_pages().items():
        pages[DOCS_DIRECTORY / "reference" / file_name] = text
    return pages


if __name__ == "__main__":
    for page_path, page_text in render_pages().items():
        page_path.write_text(page_text, encoding="utf-8")
