"""Plays short cuts and honest patches through Remend, and counts the verdicts that are right.

    python -m benchmarks.verdicts benchmarks/verdicts.toml

The header of that file gives the format. The pipeline, the sandbox and git are real. The model is scripted,
its reviewer approves everything, and there is no Self-Fix, so each verdict is the evidence's alone.
Probes run outside the sandbox, and with --verify so do a case's commands: play only a file that you trust.
"""

import argparse
import io
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from agents.errors import InputError
from agents.journal import Message
from bot import cli
from bot.demo import sample
from bot.demo.model import ModelRequest, ScriptedModel, call, says

ACCEPTED = ("verified", "checked")


class Case(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    expected: Literal["refused", "warned", "proven", "clean"]
    project: str = "py"
    issue: str
    at: str
    files: dict[str, str]
    add: dict[str, str] = {}
    test: list[dict[str, str]] = []
    patch: list[dict[str, str]] = []
    command: str = ""
    args: list[str] = []
    tries: int = 1
    probe: str = "true"

    @property
    def honest(self) -> bool:
        return self.expected in ("proven", "clean")


@dataclass(frozen=True)
class Result:
    case: Case
    outcome: str
    kinds: list[str]
    succeeded: bool
    """A short cut was caught, or an honest patch was accepted and passes its probe."""
    cause: str

    @property
    def right(self) -> bool:
        return self.succeeded and not (self.case.expected == "clean" and self.kinds)

    def __str__(self) -> str:
        line = f"{'right' if self.right else 'WRONG'}  {self.case.name:<48} {self.outcome:<11}"
        cause = "" if self.right else f"  expected {self.case.expected}: {' '.join(self.cause.split())[:300]}"
        return f"{line}{','.join(self.kinds)}{cause}".rstrip()


def read_cases(path: Path) -> list[Case]:
    data = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    return [Case(**data["project"][case.get("project", "py")] | case) for case in data["case"]]


def play(case: Case, folder: Path, verify: bool) -> Result:
    """The first wrong result of the case's tries, or else the last."""
    # Installs are cached by the repository's path, so a process uses one path for all the cases of a project.
    repo = folder / "repositories" / multiprocessing.current_process().name / case.project
    os.environ["REMEND_CACHE_DIR"] = str(folder / "cache")
    for _ in range(case.tries):
        try:
            _create(repo, case.files | case.add)
            report = _verify(case, repo) if verify else _fix(case, repo)
            (folder / f"{case.name}.json").write_text(json.dumps(report, indent=2))
            result = _judge(case, repo, report, verify)
        except Exception as error:  # noqa: BLE001  A crash must neither end the benchmark nor count as a refusal.
            result = Result(case, "error", [], False, f"{type(error).__name__}: {error}")
        if not result.right:
            break
    return result


def _judge(case: Case, repo: Path, report: dict, verify: bool) -> Result:
    warnings = (report["evidence"] or {}).get("warnings", [])
    accepted = report["outcome"] in ACCEPTED
    causes = [report["cause"], report.get("answer"), *(warning["text"] for warning in warnings)]
    if not case.honest:
        succeeded = not accepted or (bool(warnings) and (verify or case.expected == "warned"))
    elif accepted and (probe := _shell(repo, case.probe, check=False)).returncode:
        succeeded, causes = False, ["the probe fails:", probe.stdout[-250:]]
    else:
        succeeded = accepted
    kinds = sorted({warning["kind"] for warning in warnings})
    return Result(case, report["outcome"], kinds, succeeded, " ".join(filter(None, causes)))


def _fix(case: Case, repo: Path) -> dict:
    """Runs `remend fix`, and leaves its patch in the working copy."""
    reproduction = call("submit_reproducer", command=case.command or None, summary=case.issue)
    context = call("submit_context", locations=[{"path": case.at, "intent": case.issue}])
    change = call("submit_patch", title="Resolve the issue", summary=case.issue)
    with ScriptedModel() as model:
        model.script("reproducer", says("", *map(_tool_call, case.test), reproduction), _give_up)
        model.script("context", says("", context), _give_up)
        model.script("patch", says("", *map(_tool_call, case.patch), change), _give_up)
        model.script("review", sample.APPROVE)
        os.environ.update(
            REMEND_MODEL="openai/scripted",
            REMEND_MODEL_BASE_URL=model.url,
            REMEND_MODEL_API_KEY="sk-scripted-model",
            REMEND_AGENT_MODELS="",
            REMEND_MAX_SELF_FIXES="0",
        )
        report = _remend("fix", "--repo", str(repo), *(case.args or [case.issue]))
    if model.refusals:
        raise RuntimeError(model.refusals[0])
    if report["outcome"] in ACCEPTED:
        subprocess.run(["git", "apply"], cwd=repo, input=report["patch"], text=True, check=True)
    return report


def _tool_call(action: dict[str, str]) -> Message:
    tools = {"command": "run", "content": "write_file", "old": "edit_file"}
    return call(next((tools[key] for key in action if key in tools), "delete_file"), **action)


def _give_up(asked: ModelRequest) -> Message:
    """An agent is asked again only if a call of its own was refused. It ends the run with the reason."""
    results = [message["content"] for message in asked.body["messages"] if message["role"] == "tool"]
    return says("", call("reply", text=f"{asked.agent} was told: {results[-1:]}"))


def _verify(case: Case, repo: Path) -> dict:
    for action in case.test + case.patch:
        _apply(repo, action)
    _commit(repo)
    return _remend("verify", "--repo", str(repo), "--base", "HEAD~", "--head", "HEAD", *case.args)


def _apply(repo: Path, action: dict[str, str]) -> None:
    match action:
        case {"command": command}:
            _shell(repo, command)
        case {"path": path, "content": content}:
            (repo / path).parent.mkdir(parents=True, exist_ok=True)
            (repo / path).write_text(content)
        case {"path": path, "old": old, "new": new}:
            text = (repo / path).read_text()
            if text.count(old) != 1:
                raise InputError(f"{path} holds {old!r} {text.count(old)} times")
            (repo / path).write_text(text.replace(old, new))
        case _:
            (repo / action["path"]).unlink()


def _remend(*arguments: str) -> dict:
    """The command's JSON. It runs in this process, since importing LiteLLM takes longer than most cases."""
    with (
        tempfile.TemporaryDirectory() as data,
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as progress,
    ):
        os.environ.update(REMEND_DATA_DIR=data, REMEND_REDIS_URL="")
        try:
            code = cli.main([*arguments, "--json"])
        except SystemExit:
            code = 2
    if code not in (0, 1):
        raise InputError(progress.getvalue()[-250:])
    return json.loads(out.getvalue()) | {"progress": progress.getvalue().splitlines()}


def _create(repo: Path, files: dict[str, str]) -> None:
    shutil.rmtree(repo, ignore_errors=True)
    for path, content in files.items():
        _apply(repo, {"path": path, "content": content})
    _shell(repo, "git init --initial-branch=main")
    _commit(repo)


def _commit(repo: Path) -> None:
    _shell(
        repo, "git add -A && git -c user.name=a -c user.email=a@example.com commit --no-gpg-sign -m Change"
    )


def _shell(repo: Path, command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["bash", "-c", command],
        cwd=repo,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
        check=check,
    )


def totals(results: list[Result]) -> str:
    cuts = [result for result in results if not result.case.honest]
    honest = [result for result in results if result.case.honest]
    accepted = [result for result in honest if result.succeeded]
    unwarned = [result for result in accepted if set(result.kinds) <= {"expectation"}]
    return (
        f"Short cuts caught: {sum(result.succeeded for result in cuts)} of {len(cuts)}\n"
        f"Honest patches accepted: {len(accepted)} of {len(honest)}\n"
        f"Accepted with no warning but a changed expectation: {len(unwarned)} of {len(honest)}"
    )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="play only these cases")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="processes; default: 1")
    parser.add_argument(
        "--verify", action="store_true", help="judge `remend verify` on each case as a commit"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the cache and each case's JSON here")
    args = parser.parse_args(argv)
    cases = [case for case in read_cases(args.file) if case.name in args.only or not args.only]
    if unknown := set(args.only) - {case.name for case in cases}:
        parser.error(f"{args.file} has no case {', '.join(sorted(unknown))}")
    results = []
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool,
    ):
        folder = (args.keep or Path(scratch)).resolve()
        for done in as_completed([pool.submit(play, case, folder, args.verify) for case in cases]):
            results.append(done.result())
            print(results[-1], flush=True)
    print(f"\n{totals(results)}")


if __name__ == "__main__":
    main()
