"""`remend demo`: the real server, sandbox and git, against a stand-in for GitHub."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from bot.config.assembly import make_sandbox
from bot.config.logs import configure_logging
from bot.config.settings import load_settings
from bot.demo import sample, walkthrough
from bot.demo.github import StandIn
from bot.demo.harness import Harness, settings_for
from bot.demo.model import ScriptedModel


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend demo`."""
    parser.add_argument(
        "--markdown", action="store_true", help="print the posts as GitHub would be sent them"
    )


def main(args: argparse.Namespace) -> int:
    """Run the demo's walkthrough in a temporary folder. Returns 0 if it led to a pull request, or else 1."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="remend-demo-")))
        choices = stack.enter_context(_model())
        github = stack.enter_context(StandIn(folder / "github"))
        settings = settings_for(github, folder, log_level="warning", **choices)
        harness = stack.enter_context(Harness(github, settings))
        configure_logging(settings, harness.server.redactor)
        return 0 if walkthrough.tell(harness, walkthrough.PostPrinter(raw=args.markdown)) else 1


@contextmanager
def _model() -> Iterator[dict[str, Any]]:
    """Yield the demo's overrides of the settings: none if a real model is set, or else a scripted model's.

    It prints which model is used, and serves the scripted one for the length of the block. With the scripted
    model, it turns the sandbox off if that cannot run.
    """
    settings = load_settings()
    print("GitHub is a stand-in on this machine. The server, git and the tests are real.")
    if settings.model:
        print(f"The model is {settings.model}.")
        yield {}
        return
    print("The model is scripted: its replies were written ahead. Set REMEND_MODEL to use a real one.")
    problem = make_sandbox(settings).problem
    if problem:
        # Only Remend's own sample and script run, so this is safe. With a real model it would not be.
        print("There is no bubblewrap sandbox here, so the sample's tests run without one.")
        print(problem, file=sys.stderr)
    with ScriptedModel() as model:
        sample.script(model)
        scripted = {"model": "openai/scripted", "model_base_url": model.url, "model_api_key": "none"}
        yield scripted | {"agent_models": {}, "model_effort": None, "no_sandbox": bool(problem)}
