"""The manual's links lead somewhere, and its examples run."""

import re
import shutil
from pathlib import Path

import pytest

from netsentinel import analyze
from netsentinel.settings.configuration import configure

ROOT = Path(__file__).parents[1]
PAGES = sorted(page for pattern in ("*.md", "docs/*.md", "pcaps/*.md", "plugins/*/*.md") for page in ROOT.glob(pattern))
SOURCES = ("netsentinel/**/*.py", "netsentinel/**/*.html", "benchmarks/**/*.py", "rules/*", "systemd/*")


def name(page):
    return str(page.relative_to(ROOT))


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_readme_leads_to_every_page():
    assert set(re.findall(r"docs/[\w-]+\.md", prose(ROOT / "README.md"))) == set(map(name, ROOT.glob("docs/*.md")))


def test_pages_that_the_code_names_exist():
    files = [file for pattern in SOURCES for file in ROOT.glob(pattern)]
    named = {page for file in files for page in re.findall(r"docs/[\w-]+\.md", file.read_text())}
    assert named and named <= set(map(name, PAGES))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "python")], ids=name)
def test_python_examples_run(page, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(sample.parent, "pcaps")
    analyze(sample, "results")
    for example in examples(page, "python"):
        exec(example, {})


def test_the_example_rule_is_valid(tmp_path):
    (tmp_path / "mail.yaml").write_text(examples(ROOT / "docs" / "rules.md", "yaml")[0])
    assert list(configure(rules=tmp_path).own) == ["mail-burst"]
