"""The manual's snippets run, its output is current, its words are complete and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
import sys
import warnings
from pathlib import Path

import pytest

import pensolve
from pensolve.command import main
from pensolve.language.calls import KINDS
from pensolve.language.statements import SETTINGS
from pensolve.language.vocabulary import BACKENDS, METRIC

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
WORST_ERROR = re.compile(r"(?<=the worst error is )\S+")


def blocks(language):
    return [
        pytest.param(found[2], id=f"{page.name}:{text.count(chr(10), 0, found.start()) + 1}")
        for page, text in PAGES.items()
        for found in FENCE.finditer(text)
        if found[1] == language
    ]


def commands(lines):
    """Return the arguments of each call of pensolve, leaving out other programs."""
    parts = (part.strip() for line in lines.splitlines() for part in line.removeprefix("$ ").split("&&"))
    return [shlex.split(part, comments=True) for part in parts if part.startswith("pensolve ")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(clone, monkeypatch, capsys):
    def command(arguments):
        monkeypatch.setattr(sys, "argv", arguments)
        with warnings.catch_warnings(), pytest.raises(SystemExit) as stop:  # main replaces how warnings are shown
            main()
        printed = capsys.readouterr()
        assert not stop.value.code, printed.err
        return printed.out

    return command


def test_every_block_is_of_a_known_kind():
    kinds = {found[1] for text in PAGES.values() for found in FENCE.finditer(text)}
    assert {"python", "sh", "console", "pen"} <= kinds <= {"python", "sh", "console", "pen", "text", "json", "toml"}


@pytest.mark.parametrize("code", blocks("python"))
def test_python_runs(code, clone):
    exec(code, {"__name__": "__main__"})


@pytest.mark.parametrize("lines", [block for block in blocks("sh") if commands(*block.values)])
def test_commands_succeed(lines, run):
    for arguments in commands(lines):
        run(arguments)


@pytest.mark.parametrize("session", blocks("console"))
def test_output_shown_is_what_the_command_prints(session, run):
    line, shown = session.split("\n", 1)
    (arguments,) = commands(line)
    assert WORST_ERROR.sub("", run(arguments)) == WORST_ERROR.sub("", shown)


@pytest.mark.parametrize("spec", blocks("pen"))
def test_specs_parse(spec):
    pensolve.parse(spec)


def test_every_word_is_documented():
    prose = FENCE.sub("", "\n".join(text for page, text in PAGES.items() if page.name != "reference.md"))
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", prose))))
    words = [word for table in KINDS.values() for word in table.values()]
    names = {word.name for word in words} | {argument.name for word in words for argument in word.arguments}
    assert not {*names, *SETTINGS, *BACKENDS, *METRIC.words, *pensolve.__all__} - documented


def test_the_reference_is_current_and_every_word_has_help():
    written = runpy.run_path(str(ROOT / "docs/make_reference.py"))["page"]()
    assert PAGES[ROOT / "docs/reference.md"] == written, "Run: python docs/make_reference.py"
    assert not [word.name for table in KINDS.values() for word in table.values() if not word.help]


def test_every_page_and_example_is_listed():
    assert all(f"(docs/{page.name})" in PAGES[ROOT / "README.md"] for page in ROOT.glob("docs/*.md"))
    assert all(f"examples/{script.name})" in "".join(PAGES.values()) for script in ROOT.glob("examples/*.py"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCE.sub("", PAGES[page])):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
