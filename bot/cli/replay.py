"""`remend replay`: resume a terminal run, or give it feedback and go on from the agent that it is for."""

import argparse
import sys

from agents.errors import InputError
from agents.model import preload_litellm
from bot.cli.terminal import add_options, report, terminal_caller, work
from bot.local.runs import open_run


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend replay`."""
    parser.add_argument("run", metavar="RUN")
    parser.add_argument(
        "target",
        nargs="?",
        metavar="TARGET",
        type=str.lower,
        help="an agent, such as patch, or a step id; without it, a run that was cut short is resumed",
    )
    parser.add_argument("feedback", nargs="?", metavar="FEEDBACK")
    add_options(parser)


def main(args: argparse.Namespace) -> int:
    """Resume a stored run or give it feedback, run it to its end, print the result and return the exit code.

    A run that was not interrupted is only printed. A target without feedback raises InputError.
    """
    if args.target is not None and args.feedback is None:
        raise InputError("give both TARGET and FEEDBACK, or neither to resume the run")
    caller = terminal_caller(args)
    preload_litellm()
    with open_run(caller, args.run, wait=args.target is None) as local:
        if args.target is not None:
            local.give_feedback(args.feedback, args.target)
        elif not local.resume():
            code = report(caller, local, args)
            print("This run was not interrupted, so there is nothing to resume.", file=sys.stderr)
            return code
        work(local)
        return report(caller, local, args)
