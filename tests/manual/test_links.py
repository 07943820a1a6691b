"""Every relative link and anchor in the project's Markdown leads somewhere."""

import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.token import Token

from tests.support import ROOT

PAGES = sorted(
    page for pattern in ("*.md", "docs/**/*.md", "bench/*.md", "tests/*/*.md") for page in ROOT.glob(pattern)
)


def tokens(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page: Path) -> set[str]:
    """As GitHub names headings. It numbers those that repeat."""
    found = set()
    for opening, title in pairwise(tokens(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in title.children)
            name = anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{name}-{repeats}"
            found.add(anchor)
    return found


def broken_links(page: Path) -> list[str]:
    parts = (part for block in tokens(page) for part in block.children or ())
    links = (urlsplit(link) for part in parts if (link := part.attrGet("href") or part.attrGet("src")))
    broken = []
    for link in (link for link in links if not link.scheme):
        target = page.parent / unquote(link.path) if link.path else page
        if not target.exists() or (link.fragment and unquote(link.fragment) not in anchors(target)):
            broken.append(link.geturl())
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    assert broken_links(page) == []


def test_a_missing_file_image_or_anchor_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# It's `here`\n[a](#its-here) [b](page.md#gone) [c](gone.md) ![d](gone.png)")
    assert broken_links(page) == ["page.md#gone", "gone.md", "gone.png"]


def test_the_readme_leads_to_every_page_of_the_manual():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []
