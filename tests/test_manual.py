"""The examples of the docstrings and of the manual run, and its links lead somewhere."""

import doctest
import importlib
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("python/**/*.py"))
    if ">>> " in path.read_text()
]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def links(page):
    return re.findall(r"\]\((?!https?:|#)([\w./-]+)[#)]", page.read_text())


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def test_the_searches_find_examples_and_links():
    assert MODULES
    assert python_blocks(ROOT / "README.md")
    assert ROOT / "docs/architecture.md" in PAGES
    assert "docs/architecture.md" in links(ROOT / "README.md")


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples_give_what_they_show(name):
    results = doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize(
    "page", [page for page in PAGES if python_blocks(page)], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run_in_order(page):
    Path("page.py").write_text("\n".join(python_blocks(page)))
    done = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    assert [target for target in links(page) if not (page.parent / target).exists()] == []


def test_the_demo_lowers_the_loss_and_saves_a_picture(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"), run_name="__main__")
    losses = [float(loss) for loss in re.findall(r"divergence +(\S+)", capsys.readouterr().out)]
    assert losses[-1] < losses[0] / 100
    assert Path("alignment.png").read_bytes().startswith(b"\x89PNG")
