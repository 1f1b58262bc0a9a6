"""`remend verify`: the evidence for any change, with no model."""

import argparse
import json
import os
import sys
from pathlib import Path

from agents.errors import InputError
from agents.evidence import Evidence
from bot import render
from bot.config.settings import load_settings
from bot.local.caller import Caller
from bot.local.git import UserGit, root_of
from bot.local.pushes import NO_CHANGE, pre_push_commits
from bot.local.verify import verdict_json, verify


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend verify`."""
    parser.add_argument("--repo", type=Path, default=Path(), metavar="DIR", help="default: this folder")
    parser.add_argument(
        "--base", metavar="REV", help="what the change branched from; default: the default branch"
    )
    parser.add_argument("--head", metavar="REV", help="the change; default: the working copy")
    parser.add_argument("--pre-push", action="store_true", help="the commits that pre-commit says are pushed")
    parser.add_argument("--test", metavar="CMD", help="the command that runs the tests")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="a remend.yml to try, in place of the base's"
    )
    parser.add_argument(
        "--accept", action="store_true", help="accept that the change removes or weakens existing tests"
    )
    parser.add_argument(
        "--no-sandbox", action="store_true", help="run the repository's code with no isolation"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(args: argparse.Namespace) -> int:
    """Verify a change by running its tests, and print the verdict. Returns 1 if unverified, or else 0.

    With `--pre-push`, it takes the commits from pre-commit, and skips a push that changes no file.
    """
    settings = load_settings(**({"no_sandbox": True} if args.no_sandbox else {}))
    if args.pre_push:
        if args.base or args.head:
            raise InputError("--pre-push finds the commits itself: leave out --base and --head")
        git = UserGit(root_of(args.repo))
        commits = pre_push_commits(git)
        if not (commits and commits.changes_files(git)):
            print(json.dumps({"outcome": "skipped", "cause": NO_CHANGE}) if args.json else NO_CHANGE)
            return 0
        args.base, args.head = commits
    evidence = verify(
        Caller(settings, progress=_show),
        args.repo,
        args.base,
        args.head,
        test=args.test,
        config_file=args.config,
        accepted_by="the user" if args.accept else None,
    )
    _print(evidence, args.json)
    return 1 if evidence.outcome == "unverified" else 0


def _show(stage: str) -> None:
    """Print a progress line to standard error."""
    print(render.progress_line(stage), file=sys.stderr)


def _print(evidence: Evidence, as_json: bool) -> None:
    """Print the verdict as text or JSON. In GitHub Actions, also append it to the job summary."""
    if as_json:
        print(json.dumps(verdict_json(evidence, render.verify_next_step(evidence)), indent=2))
    else:
        print(f"\n{render.verdict_text(evidence)}", end="")
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(summary).open("a", encoding="utf-8", errors="replace") as file:
                print(render.job_summary(evidence), file=file)
        except OSError as error:
            print(f"remend: cannot write the job summary {summary}: {error.strerror}", file=sys.stderr)
