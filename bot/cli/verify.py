"""`remend verify`: the evidence for any change, with no model."""

import argparse
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from agents.errors import InputError
from agents.evidence import Evidence, gather
from agents.workspace.repository import Repository
from bot import render
from bot.assembly import Services, make_redactor
from bot.cli.local import commit_of, default_branch, merge_base, open_repository, root_of, submodule_fetcher
from bot.cli.working_copy import working_copy
from bot.config import PATHS, Config, parse_config
from bot.settings import load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repo", type=Path, default=Path(), metavar="DIR", help="default: this folder")
    parser.add_argument(
        "--base", metavar="REV", help="what the change branched from; default: the default branch"
    )
    parser.add_argument("--head", metavar="REV", help="the change; default: the working copy")
    parser.add_argument("--test", metavar="CMD", help="the command that runs the tests")
    parser.add_argument(
        "--no-sandbox", action="store_true", help="run the repository's code with no isolation"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(args: argparse.Namespace) -> int:
    settings = load_settings(**({"no_sandbox": True} if args.no_sandbox else {}))
    root = root_of(args.repo)
    repository = open_repository(root, settings)
    base, tree = _change(root, repository, args.base, args.head)
    config = _config(repository, base, tree, args.test)
    services = Services(settings, make_redactor(settings))
    fetch = submodule_fetcher(root, repository)
    with (
        services.environments(repository, str(root), config, threading.Event(), fetch=fetch) as environment,
        ThreadPoolExecutor() as beside,
    ):
        tidying = beside.submit(services.tidy)  # Measuring the caches is slow, and needs no result.
        paths = tuple(repository.changed_paths(base, tree))
        evidence = gather(environment(base, paths), tree, progress=_show).redacted(services.redactor)
        tidying.result()
    _print(evidence, args.json)
    return 1 if evidence.outcome == "unverified" else 0


def _change(root: Path, repository: Repository, base: str | None, head: str | None) -> tuple[str, str]:
    """The base's commit and the head's tree."""
    tip = commit_of(root, head or "HEAD")
    named = commit_of(root, base or default_branch(root))
    fork = merge_base(root, named, tip)
    if not (fork or base):
        raise InputError("the change shares no history with the default branch: fetch it, or give --base")
    start = named if not fork or (base and head and fork == tip) else fork
    if head:
        tree = repository.tree_of(tip)
    else:
        with working_copy(root, repository) as copy:
            tree = copy.tree()
    if tree == repository.tree_of(start):
        raise InputError(f"there is no change: {head or 'the working copy'} is the same as {start[:7]}")
    return start, tree


def _config(repository: Repository, base: str, tree: str, test: str | None) -> Config:
    """The base's, so that a change cannot choose what judges it. Failing that, the change's own."""
    files = ((path, repository.read(at, path)) for at in (base, tree) for path in PATHS)
    config = next((parse_config(file.content, path) for path, file in files if file), Config())
    return config.model_copy(update={"test": test}) if test else config


def _show(stage: str) -> None:
    print(render.progress_line(stage), file=sys.stderr)


def _print(evidence: Evidence, as_json: bool) -> None:
    if as_json:
        verdict = {"outcome": evidence.outcome, "cause": evidence.cause}
        print(json.dumps(verdict | {"evidence": evidence.model_dump(mode="json")}, indent=2))
    else:
        print(f"\n{render.verdict_text(evidence)}", end="")
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(summary).open("a", encoding="utf-8", errors="replace") as file:
                print(render.verdict(evidence), file=file)
        except OSError as error:
            print(f"remend: cannot write the job summary {summary}: {error.strerror}", file=sys.stderr)
