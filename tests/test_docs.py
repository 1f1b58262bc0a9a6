"""The manual names every command, setting and key that exists, and no other."""

import argparse
import importlib
import re
from pathlib import Path

import pytest

from bot.cli import COMMANDS
from bot.config.remend_yml import Config, LimitsConfig, parse_config
from bot.config.settings import Settings
from bot.triggers.commands import VERBS, addressed_command

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())


def page(name):
    return PAGES[ROOT / "docs" / name]


def options(command):
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"bot.cli.{command}").configure(parser)
    return [set(action.option_strings) for action in parser._actions if action.option_strings]


def flags(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


def test_terminal_commands_and_their_flags():
    usages = dict(re.findall(r"^\| \[`remend (\w+)`\]\S* (`[^`]*`)?", page("commands.md"), re.MULTILINE))
    assert usages.keys() == COMMANDS.keys()
    for command, usage in usages.items():
        assert all(spellings & flags(usage) for spellings in options(command)), command
    used = re.findall(
        r"(?:^|`|[$|] )(?:remend|scripts/run) (?:scripted \S+ )?([a-z]+)([^`\n#|]*)", MANUAL, re.MULTILINE
    )
    for command, rest in used:
        assert flags(re.sub(r'"[^"]*"', "", rest)) <= set().union(*options(command)), (command, rest)


def test_commands_on_github():
    written = re.findall(r"^\| `(@remend [^`]+)`", page("github.md"), re.MULTILINE)
    assert {addressed_command(text, "remend").name for text in written} == {*VERBS, "task", "steer"}


def test_settings():
    set_for_tests = {"REMEND_REPORTS"}
    named = set(re.findall(r"REMEND_[A-Z][A-Z_]*", MANUAL)) - set_for_tests
    assert named == {f"REMEND_{name.upper()}" for name in Settings.model_fields}


def test_configuration_keys():
    table = page("configuration.md").partition("## For the operator")[0]
    rows = dict(re.findall(r"^\| (`.*?) \|(.*)", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", " ".join(rows))) == set(Config.model_fields)
    assert set(re.findall(r"`(\w+)`", rows["`limits`"])) == set(LimitsConfig.model_fields)


def test_configuration_examples():
    examples = re.findall(r"```yaml\n(?!name:|repos:)(.*?)```", MANUAL, re.DOTALL)
    assert examples
    assert all(parse_config(example.encode()) != Config() for example in examples)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[path]):
        linked = (path.parent / target).resolve() if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[linked], re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[ROOT / "README.md"]))
    assert linked == {path.name for path in ROOT.glob("docs/*.md")}
