"""`remend scripted`: run another command with a model whose replies come from a file."""

import argparse
import os
from pathlib import Path

from agents.errors import InputError
from bot import cli
from bot.demo.model import ScriptedModel
from bot.demo.script_file import read_script


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend scripted`."""
    parser.add_argument("script", type=Path, metavar="FILE", help="each agent's replies, as YAML")
    parser.add_argument(
        "arguments", nargs=argparse.REMAINDER, metavar="COMMAND", help="such as fix, with its own arguments"
    )


def main(args: argparse.Namespace) -> int:
    """Start a scripted model from the file, run the given subcommand with it, and return its exit code.

    It points Remend at that model by setting `REMEND_` variables in this process.
    """
    if not args.arguments:
        raise InputError(f"name a command to run, as in: remend scripted {args.script} fix TEXT")
    script = read_script(args.script)
    with ScriptedModel() as model:
        for agent, replies in script.items():
            model.script(agent, *replies)
        os.environ.update(
            REMEND_MODEL="openai/scripted",
            REMEND_MODEL_BASE_URL=model.url,
            REMEND_MODEL_API_KEY="none",
            # These could send a call to a real model, or price the scripted one as if it were real.
            REMEND_AGENT_MODELS="",
            REMEND_MODEL_UNDERLYING="",
        )
        return cli.main(args.arguments)
