"""Remend's own time, with a model that answers at once, on a large repository with warm caches.

    python -m benchmarks.overhead CLONE [--runs N]

The demo's bug is added to the files at CLONE's HEAD, and mended in 20 steps that search and read the whole
tree. Each run is timed from its webhook until its pull request, review and comment are all posted.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from agents.sandbox import Sandbox
from agents.workspace.repository import Repository
from benchmarks.clones import clone
from bot.cli import collect_garbage_rarely
from bot.config.logs import configure_logging
from bot.demo import sample
from bot.demo.github import FakeRepo, StandIn
from bot.demo.harness import Harness, settings_for
from bot.demo.model import ScriptedModel, call, says

CONFIG = "setup: 'true'\ntest: python -m unittest tests/test_ratings.py\n"
STEPS = 20


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    collect_garbage_rarely()  # as `remend serve` does
    with (
        tempfile.TemporaryDirectory() as scratch,
        StandIn(Path(scratch, "github")) as github,
        ScriptedModel() as model,
    ):
        scripted = {"model": "openai/scripted", "model_base_url": model.url, "model_api_key": "none"}
        settings = settings_for(github, Path(scratch), log_level="warning", **scripted)
        source = clone(args.clone, Path(scratch, "source"))
        repo = github.import_repo("acme/large", source.path, _one_commit(source, args.clone))
        repo.push("main", sample.FILES | {".github/remend.yml": CONFIG}, "Add the sample")
        entries = repo.git.entries(repo.sha("main"))
        longest = sorted(
            (path for path in entries if path.endswith(".py")), key=lambda path: -entries[path].size
        )
        with Harness(github, settings) as harness:
            configure_logging(settings, harness.server.redactor)
            runs = [_run(harness, repo, model, longest[:4], number) for number in range(args.runs + 1)][1:]
    first, own, tests, cpu = (statistics.median(column) for column in zip(*runs, strict=True))
    print(f"{len(entries):,} files, medians of {args.runs} runs")
    print(f"webhook to first model request   {first:.2f} s")
    print(f"{STEPS} steps, outside the tests      {own:.2f} s   (the tests: {tests:.2f} s)")
    print(f"{STEPS} steps, processor time         {cpu:.2f} s   (with git and the stand-ins)")
    print(f"remend --help                    {_help_seconds():.2f} s")


def _one_commit(source: Repository, folder: Path) -> str:
    git_dir = next(path for path in (folder / "repo", folder / ".git", folder) if (path / "objects").is_dir())
    tree = Repository(git_dir).tree_of("HEAD")
    return source.commit(tree, [], "Add the files", "maintainer", "maintainer@example.com")


def _run(
    harness: Harness, repo: FakeRepo, model: ScriptedModel, paths: list[str], number: int
) -> tuple[float, ...]:
    """Main moves before each run, so no run finds the one before it in a cache."""
    repo.push("main", {"README.md": f"Run {number}\n"}, "Move on")
    issue = repo.open_issue(sample.TITLE, sample.BODY)
    harness.settle()
    asked: list[float] = []
    _script(model, paths, asked)
    in_sandbox: list[float] = []
    run = Sandbox.run

    def timed(*args, **options):
        finished = run(*args, **options)
        in_sandbox.append(finished.seconds)
        return finished

    with mock.patch.object(Sandbox, "run", timed):
        started, used = time.monotonic(), sum(os.times()[:4])
        issue.comment("@remend fix this")
        harness.settle(600)
        seconds, cpu = time.monotonic() - started, sum(os.times()[:4]) - used
    assert len(model.requests) == STEPS, len(model.requests)
    assert "Verified" in issue.bot_comments[0].body, issue.bot_comments[0].body
    return asked[0] - started, seconds - sum(in_sandbox), sum(in_sandbox), cpu


def _script(model: ScriptedModel, paths: list[str], asked: list[float]) -> None:
    def first(request):
        asked.append(time.monotonic())
        return says("", call("list_files"))

    reads = [says("", call(tool, path=path)) for path in paths for tool in ("outline", "read_file")]
    searches = [
        says("", call("find_references", name="average")),
        says("", call("search_text", pattern=r"division by zero")),
        says("", call("search_symbol", name="save")),
    ]
    test = says("", call("run", command=sample.COMMAND))
    model.requests.clear()
    model.script("reproducer", first, *reads[:2], sample.REPRODUCE)
    model.script("context", *searches, *reads[2:], sample.SEARCH, sample.LOCATE)
    model.script("patch", says("", sample.GUARD), test, says("", sample.SUBMIT))
    model.script("review", sample.SEARCH, sample.APPROVE)


def _help_seconds() -> float:
    times = []
    for _ in range(9):
        started = time.monotonic()
        subprocess.run([Path(sys.executable).parent / "remend", "--help"], capture_output=True, check=True)
        times.append(time.monotonic() - started)
    return statistics.median(times)


if __name__ == "__main__":
    main()
