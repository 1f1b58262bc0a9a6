"""The manual's examples print what it shows. There, `…` stands for text that is left out."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bot.demo import sample
from bot.demo.model import call, says
from tests.support import ci
from tests.support.world import FIX, GUARDED, RATINGS, propose, shown

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parent.parent / "docs"
TUTORIAL_RUN = "bdad69f75706"
VARYING = r"\b[0-9a-f]{7,12}\b|\b[\d.,]+ (?:s|tokens)\b|\d{4}-\d\d-\d\d|just now|\d+ \w+ ago"
COMMAND_AND_OUTPUT = r"(?m)^\$ (.*<<'EOF'\n(?:.*\n)*?EOF|.*)\n((?:(?!\$ ).*\n)*)"


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def assert_shows(example, output):
    def normalised(text):
        return " ".join(re.sub(VARYING, "*", text).split())

    parts = [re.escape(part.strip()) for part in normalised(example).split("…")]
    assert re.fullmatch(".*".join(parts), normalised(output)), f"The manual shows:\n{example}\nGot:\n{output}"


class Reader:
    """Types the manual's commands into a shell."""

    def __init__(self, home, cache):
        self.home, self.run = home, TUTORIAL_RUN
        (home / "bin").mkdir()
        (home / "bin/remend").write_text(f'#!/bin/sh\nexec {sys.executable} -m bot "$@"\n')
        (home / "bin/remend").chmod(0o755)
        (home / ".gitconfig").write_text("[user]\nname = maintainer\nemail = maintainer@example.com\n")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")} | {
            "PATH": f"{home / 'bin'}:{os.environ['PATH']}",
            "GIT_CONFIG_GLOBAL": str(home / ".gitconfig"),
            "REMEND_DATA_DIR": str(home / "data"),
            "REMEND_CACHE_DIR": str(cache),
        }

    def type(self, command, folder="shop"):
        command = ["bash", "-c", f"exec 2>&1\n{command.replace(TUTORIAL_RUN, self.run)}"]
        return subprocess.run(
            command, cwd=self.home / folder, env=self.env, capture_output=True, text=True
        ).stdout

    def follow(self, text):
        examples = re.findall(COMMAND_AND_OUTPUT, "".join(blocks(text, "console")))
        assert examples
        for command, example in examples:
            assert_shows(example, self.type(command))


@pytest.fixture(scope="module")
def after_tutorial(tmp_path_factory, shared_cache):
    """A reader who has followed the tutorial, apart from its install, and a copy of their files."""
    reader = Reader(tmp_path_factory.mktemp("reader"), shared_cache)
    tutorial = (DOCS / "tutorial.md").read_text()
    _, make_repository, write_replies = blocks(tutorial, "sh")
    reader.type(make_repository, folder=".")
    reader.type(write_replies)
    reader.follow(tutorial)
    (reader.run,) = re.findall(r'"run": "(\w+)"', reader.type("remend runs --json"))
    return reader, shutil.copytree(reader.home, tmp_path_factory.mktemp("saved"), dirs_exist_ok=True)


@pytest.mark.parametrize(
    "page",
    [
        "bisect",
        "ci",
        "environments",
        "evidence",
        "fix",
        "integrations",
        "merge",
        "pages",
        "repair",
        "search",
        "troubleshooting",
        "verify",
    ],
)
def test_in_a_terminal(after_tutorial, page):
    reader, saved = after_tutorial
    shutil.rmtree(reader.home)
    shutil.copytree(saved, reader.home)
    reader.follow((DOCS / f"{page}.md").read_text())


def exchange(page):
    """What a page's first example writes on GitHub, and the lines that it shows of the answer."""
    request, *lines = blocks((DOCS / f"{page}.md").read_text(), "text")[0].splitlines()
    return request.removeprefix("> "), "…" + "…".join(lines) + "…"


def test_fix_on_github(world):
    request, answer = exchange("github")
    assert_shows(answer, world.say(world.shop().open_issue(sample.TITLE, sample.BODY), request))


def test_backport_on_github(world):
    request, answer = exchange("backport")
    repo = world.shop()
    repo.push("release/2.x", {RATINGS: sample.RENAMED})
    assert_shows(answer, world.say(propose(repo, FIX), request))


def test_fix_ci_on_github(world, model):
    request, answer = exchange("ci")
    ci.script(model)
    repo = world.shop(config="ci: off")
    pull = ci.broken_pull(repo)
    ci.report(world, repo, pull.head, test=ci.failed())
    assert_shows(answer, world.say(pull, request))


def test_review_on_github(world, model):
    request, answer = exchange("review")
    test = sample.NEW_TEST.replace('([]), ""', '([2]), "**"')
    bug = {
        "path": RATINGS,
        "line": 2,
        "text": "A single rating of 2 gives no stars, where it gave two.",
        "command": "python -m unittest tests/test_one.py",
    }
    verdict = call("submit_review", patch_ok=False, test_ok=True, reasons="I tried one.", concerns=[bug])
    model.script("review", says("", call("write_file", path="tests/test_one.py", content=test), verdict))
    pull = propose(world.shop(), FIX | {RATINGS: GUARDED.replace("not values", "len(values) < 2")})
    world.say(pull, request)
    (review,) = pull.reviews
    assert_shows(answer, f"{shown(review)} {shown(review.comments[0])}")
