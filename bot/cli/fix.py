"""`remend fix`: repair a working copy."""

import argparse
from pathlib import Path

from agents.model import preload_litellm
from bot.cli.inputs import read_issue
from bot.cli.terminal import add_options, report, terminal_caller, work
from bot.local.runs import start_run
from bot.local.tasks import RepairRequest
from bot.triggers import visible_text


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend fix`."""
    parser.add_argument("text", nargs="?", default="", metavar="TEXT", help="what is wrong, or wanted")
    parser.add_argument("--issue", metavar="FILE", help="read TEXT from a file; - for standard input")
    parser.add_argument("--log", type=Path, metavar="FILE", help="a build or test log, or a JUnit report")
    parser.add_argument("--sarif", type=Path, metavar="FILE", help="findings, as SARIF or SonarQube's JSON")
    parser.add_argument("--repo", type=Path, default=Path(), metavar="DIR", help="default: this folder")
    parser.add_argument("--base", metavar="REV", help="repair this commit; default: the working copy")
    parser.add_argument(
        "--test", metavar="CMD", help="the test command; with no task, its failure is the task"
    )
    parser.add_argument("--workflow", choices=["staged", "solo"], type=str.lower)
    add_options(parser)


def main(args: argparse.Namespace) -> int:
    """Run a repair on the local repository, print the result, and return the exit code."""
    caller = terminal_caller(args)
    preload_litellm()
    text = visible_text("\n\n".join([read_issue(args.issue) if args.issue else "", args.text])).strip()
    request = RepairRequest(text, args.log, args.sarif, args.test, args.workflow, args.base)
    with start_run(caller, args.repo, request, args.test) as local:
        work(local)
        return report(caller, local, args)
