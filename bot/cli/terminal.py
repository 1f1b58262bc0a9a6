"""Shows a run in a terminal: what `fix` and `replay` share."""

import argparse
import json
import sys

from agents.journal import Entry, EvidenceEntry, Hints, Run, SetupEntry, StepResults, Task
from bot import render
from bot.config.settings import load_settings
from bot.local.caller import Caller
from bot.local.runs import LocalRun
from bot.local.stored_runs import patch_of, run_json
from bot.render.replay_commands import replay_commands


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add `--apply`, `--no-sandbox` and `--json`, which `fix` and `replay` share."""
    parser.add_argument("--apply", action="store_true", help="merge the patch into the working copy")
    parser.add_argument(
        "--no-sandbox", action="store_true", help="run the repository's code with no isolation"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def terminal_caller(args: argparse.Namespace) -> Caller:
    """Load the settings, and build a `Caller` that prints progress and steps to standard error."""
    settings = load_settings(**({"no_sandbox": True} if args.no_sandbox else {}))
    return Caller(settings, progress=_say, on_entry=_show_entry)


def work(local: LocalRun) -> None:
    """Run the agents until the request ends. On Ctrl-C, print the command that resumes it, and re-raise."""
    try:
        local.work()
    except KeyboardInterrupt:
        _say(f"Stopped. To resume: remend replay {local.run.id}")
        raise


def report(caller: Caller, local: LocalRun, args: argparse.Namespace) -> int:
    """Print an ended run's summary, merge its patch in with `--apply`, and return the exit code.

    The summary goes to standard error, and the JSON, answer or patch to standard output. The code is 0 if
    there is a patch or an answer and no conflict in applying it, or else 1.
    """
    run = local.run
    assert run.ending
    _say(f"\n{render.terminal(run, commands=replay_commands(run))}")
    applied = _apply(local) if args.apply and run.ending.patch else None
    if args.json:
        print(json.dumps(run_json(caller.settings, run) | {"applied": applied}, indent=2))
    elif run.ending.answer:
        print(run.ending.answer)
    elif run.ending.patch and not (applied and sys.stdout.isatty()):  # A terminal has just shown it.
        sys.stdout.write(patch_of(run))
    return 0 if (run.ending.patch or run.ending.answer) and applied is not False else 1


def _apply(local: LocalRun) -> bool:
    """Merge the run's patch into the working copy, print the diff and notes, and return True.

    If it conflicts, change nothing, print the conflicts and return False.
    """
    plan = local.apply()
    if plan.conflicts:
        _say("Nothing was applied. The patch conflicts with your edits:")
        for conflict in plan.conflicts:
            _say(f"  {conflict.path}: {conflict.reason}")
        return False
    print(f"Applied to the working copy:\n{plan.diff}", end="", file=sys.stderr)
    for note in plan.notes:
        _say(note)
    return True


def _show_entry(run: Run, entry: Entry) -> None:
    """Print a progress line for a journal entry: a task, hints, test set-up, a step's result or evidence."""
    if isinstance(entry, Task):
        _say(f"{'run':<14}{run.id}")
    elif isinstance(entry, Hints):
        _say(f"{'hints':<14}{', '.join(ascii(hint.path)[1:-1] for hint in entry.hints[:3])}")
    elif isinstance(entry, SetupEntry) and entry.usage.calls:
        _say(f"{'setup':<14}looking for a way to run the tests")
    elif isinstance(entry, StepResults):
        _say(render.step_line(run.steps[entry.step]))
    elif isinstance(entry, EvidenceEntry):
        holds = entry.evidence.holds or entry.evidence.clean
        _say(f"{'evidence':<14}{'holds' if holds else 'does not hold'}")


def _say(text: str) -> None:
    """Print to standard error, which keeps standard output free for the patch or JSON."""
    print(text, file=sys.stderr)
