"""What can be checked in the README and docs/ without a run. tests/demo runs their commands and SQL."""

import re
from pathlib import Path

import pytest

from cxrgate.decide.policy import load_policy

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them: lower case, no punctuation, hyphens for spaces, and a number on each repeat."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    names = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{name}-{repeat}" if repeat else name for name in names for repeat in range(names.count(name))}


def relative_links(page):
    without_code = re.sub(r"`[^`\n]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)", without_code) if not re.match(r"\w+:", link)]


def broken_links(page):
    broken = []
    for link in relative_links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `gate`, in full\n```sh\n# comment\n```\n[a](#the-gate-in-full) [b](page.md#comment) [`c`](gone.md)\n"
        "![d](gone.png) [e](https://example.org) `[f](code)`"
    )
    assert broken_links(page) == ["page.md#comment", "gone.md", "gone.png"]


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in relative_links(PAGES[0])}
    assert set(PAGES[1:]) - linked == set()


def test_each_policy_in_the_docs_loads(tmp_path):
    blocks = [block for page in PAGES for block in re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), re.DOTALL)]
    policies = [block for block in blocks if re.search(r"^require:", block, re.MULTILINE)]
    assert policies
    for policy in policies:
        (tmp_path / "policy.yaml").write_text(policy, encoding="utf-8")
        load_policy(tmp_path / "policy.yaml")
