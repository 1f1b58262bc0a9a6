"""One task, through the whole App. The stand-in is given the history up to the base commit and no more."""

import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import yaml

from agents.journal import Ending, Run, spent
from benchmarks.clones import clone
from benchmarks.evaluate.cases import Case
from benchmarks.evaluate.judge import Grade, Judge
from bot import render
from bot.config.assembly import Services
from bot.config.remend_yml import PATHS, Config
from bot.demo.github import FakeRepo, JobResult, StandIn
from bot.demo.harness import Harness, settings_for
from bot.jobs.thread import load_state
from bot.local.stored_runs import patch_of

TIMEOUT_SECONDS = 6 * 3600


def attempt(
    case: Case, source: Path, out: Path, cache: Path, config: dict, as_check: bool, reply: str | None
) -> dict:
    with tempfile.TemporaryDirectory() as scratch, StandIn(Path(scratch, "github")) as github:
        settings = settings_for(github, Path(scratch), cache_dir=cache)
        original = clone(source, Path(scratch, "original"))
        with Harness(github, settings) as harness:
            judge = Judge(
                case, original, Services(settings, harness.server.redactor), Config.model_validate(config)
            )
            repo = github.import_repo(case.repo, original.path, case.base)
            if config:
                repo.push("main", {PATHS[0]: yaml.safe_dump(config)}, "Configure Remend")
            started = time.monotonic()
            thread = _fail_check(harness, repo, judge) if as_check else _open_issue(harness, repo, case)
            seconds = time.monotonic() - started
            if reply and repo.pulls:
                repo.pulls[0].comment(f"@remend patch: {reply}")
                harness.settle(TIMEOUT_SECONDS)
            run = stored_run(harness, thread)
            _keep(out / "runs" / case.id, run, repo)
            grade = judge.grade(run.changes_at(run.head)) if run.result else Grade()
    return {
        "instance_id": case.id,
        "outcome": run.outcome,
        "pull_request": bool(repo.pulls),
        **asdict(grade),
        "model_calls": run.usage.calls,
        "tokens": run.usage.tokens,
        "cost_usd": None if run.usage.unpriced_calls else run.usage.cost_usd,
        "seconds": round(seconds, 1),
        "requests": [_request(run, ending) for ending in run.all(Ending)],
        "model_patch": patch_of(run),
    }


def _open_issue(harness: Harness, repo: FakeRepo, case: Case) -> str:
    title, _, body = case.issue.strip().partition("\n")
    issue = repo.open_issue(title[:256], body.strip())
    issue.comment("@remend fix this")
    harness.settle(TIMEOUT_SECONDS)
    return f"{repo.id}#{issue.number}"


def _fail_check(harness: Harness, repo: FakeRepo, judge: Judge) -> str:
    """The upstream test lands on main without its fix, and CI reports its real output."""
    repo.push("main", judge.tests, "Add a test")
    result = judge.run(judge.repository.tree_with(judge.case.base, judge.tests))
    step = f"##[group]Run {result.command}\n{result.command}\n##[endgroup]\n"
    log = f"{step}{result.output}\n##[error]Process completed with exit code {result.exit_code}.\n"
    repo.ci.workflow("main", {"test": JobResult("failure", log)})
    harness.settle(TIMEOUT_SECONDS)
    return f"{repo.id}#{repo.pulls[0].number}" if repo.pulls else str(repo.id)


def stored_run(harness: Harness, thread: str) -> Run:
    state = load_state(harness.server.store, harness.server.store.state(thread))
    if not state or not state.runs:
        raise SystemExit(f"No run began for {thread}. The log above has the cause.")
    return Run.load(harness.server.store.journal(state.runs[-1].run))


def _request(run: Run, ending: Ending) -> dict:
    usage = spent(run.request(ending))
    return {
        "outcome": ending.outcome,
        "cause": ending.cause,
        "model_calls": usage.calls,
        "tokens": usage.tokens,
    }


def _keep(folder: Path, run: Run, repo: FakeRepo) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "journal.jsonl").write_text("".join(f"{entry.model_dump_json()}\n" for entry in run.entries))
    (folder / "comment.md").write_text(render.live_comment(run, render.Publication(slug="remend")))
    if repo.pulls:
        (folder / "pull.md").write_text(repo.pulls[0].body)
