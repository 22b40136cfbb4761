"""The docs' examples run, their links lead somewhere, and their names are those of the code."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import click
import pytest

import ranlsh
from ranlsh_worker.cli import cli
from ranlsh_worker.monitoring.metrics import LABEL_EVENTS

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md"]
OPTION = re.compile(r"(?<![\w#-])--[a-z]+(?:-[a-z]+)*(?![\w-])")
OF_OTHER_PROGRAMS = {"--no-deps", "--read-only", "--build-arg", "--scale", "--seeds", "--help"}


def page(name):
    return (ROOT / "docs" / name).read_text()


def commands(group=cli):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from ((f"{name} {inner}", each) for inner, each in commands(command))
        else:
            yield name, command


def options_of(command):
    return {flag: each for each in command.params for flag in each.opts if flag.startswith("--")}


COMMANDS = dict(commands())


@pytest.mark.parametrize("path", [p for p in PAGES if ">>>" in p.read_text()], ids=lambda p: p.name)
def test_examples_in_pages(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = path.read_text().replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, path.name, str(path), 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0


def test_examples_in_docstrings():
    names = [module.name for module in pkgutil.walk_packages(ranlsh.__path__, "ranlsh.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    titles = (re.sub(r"\]\(.*?\)", "", heading).lower() for heading in headings)
    return {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    broken = []
    for path in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
            target = path.parent / name if name else path
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{path.name}: {name}#{anchor}")
    assert broken == []


def test_the_pages_that_code_points_to_exist():
    files = [ROOT / "docker-compose.yml"]
    for folder in ("ranlsh", "worker", "deploy", "benchmarks"):
        files += [f for f in (ROOT / folder).rglob("*") if f.suffix in (".py", ".yml", ".html")]
    named = {name for file in files for name in re.findall(r"docs/\w+\.md", file.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("path", MANUAL, ids=lambda p: p.name)
def test_the_options_that_a_page_names_exist(path):
    text = path.read_text().replace("\\\n", "")
    known = OF_OTHER_PROGRAMS.union(*map(options_of, COMMANDS.values()))
    prose = re.sub(r"(?s)```.*?```", "", text)
    if path.name != "benchmarks.md":  # its scripts have options of their own
        assert set(OPTION.findall(prose)) - known == set()
    for name, command in COMMANDS.items():
        for line in re.findall(rf"\branlsh {name} ([^`\n#]*)", text):
            assert set(OPTION.findall(line)) - {"--help", *options_of(command)} == set(), line


def test_the_reference_has_every_command_and_the_options_of_the_main_ones():
    reference = page("reference.md")
    assert [name for name in COMMANDS if f"`ranlsh {name.split()[0]}" not in reference] == []
    for name in ("run", "evaluate", "produce"):
        assert options_of(COMMANDS[name]).keys() - set(OPTION.findall(reference)) == set()


def test_the_reference_has_the_true_defaults():
    options = options_of(COMMANDS["run"])
    tables, _, _ = page("reference.md").partition("### Only for")
    stated = dict(re.findall(r"^\| `(--[\w-]+)` \| `(.+?)` \|", tables, re.MULTILINE))
    assert len(stated) > 10
    for flag, default in stated.items():
        in_help = re.search(r"\[default: (.*)\]", options[flag].help or "")
        actual = in_help[1] if in_help else options[flag].default
        assert default == str(actual).removesuffix(".0"), flag


def test_every_alert_and_label_event_is_explained():
    rules = (ROOT / "deploy/prometheus/alerts.yml").read_text()
    explained = re.findall(r"^\| `(Ranlsh\w+)` \|", page("monitoring.md"), re.MULTILINE)
    assert set(explained) == set(re.findall(r"alert: (\w+)", rules))
    text = page("labels.md") + page("monitoring.md")
    assert [event for event in LABEL_EVENTS if f"`{event}`" not in text] == []
