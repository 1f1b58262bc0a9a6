"""A stand-in for a job on GitHub's runner: its checkout, its event, and a composite action's steps."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def merge_commit(repo, first, second):
    tree = repo.git.line("merge-tree", "--write-tree", first, second)
    return repo.git.commit(tree, [first, second], "Merge", "maintainer", "maintainer@example.com")


def workflow_commands(log):
    """The lines that the runner would act on, other than those that pause and resume it."""
    commands, resume = [], None
    for line in re.split(r"\r|\n", log):
        if resume:
            resume = None if line == resume else resume
        elif line.startswith("::stop-commands::"):
            resume = f"::{line.rpartition('::')[2]}::"
        elif line.lstrip().startswith("::") or "##[" in line:
            commands.append(line)
    assert resume is None
    return commands


class Job:
    def __init__(self, folder, repo):
        self.repo, self.token = repo, repo.hub.new_token()
        self.workspace, self.temp = folder / "workspace", folder / "temp"
        self.workspace.mkdir(parents=True)
        self.temp.mkdir()
        self.login = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        self.env = {
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_EVENT_PATH": str(self.temp / "event.json"),
            "GITHUB_OUTPUT": str(self.temp / "output"),
            "GITHUB_SERVER_URL": repo.hub.url,
            "GITHUB_STEP_SUMMARY": str(self.temp / "summary.md"),
            "GITHUB_WORKSPACE": str(self.workspace),
            "GIT_TERMINAL_PROMPT": "0",
            "RUNNER_ENVIRONMENT": "self-hosted",  # so that no test changes this machine's settings
            "RUNNER_TEMP": str(self.temp),
        }

    def git(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.workspace, text=True).strip()

    def checkout(self, commit, *, options=("--depth=1",), persist_credentials=True):
        """Does what actions/checkout does."""
        key = f"http.{self.repo.hub.url}/.extraheader"
        self.git("init", "--quiet")
        self.git("remote", "add", "origin", self.repo.clone_url)
        self.git("config", key, f"AUTHORIZATION: basic {self.login}")
        self.git("fetch", "--quiet", "--no-tags", *options, "origin", f"+{commit}:refs/remotes/checked-out")
        self.git("checkout", "--quiet", "--detach", commit)
        if not persist_credentials:
            self.git("config", "--unset", key)

    def event(self, name, payload):
        self.env["GITHUB_EVENT_NAME"] = name
        Path(self.env["GITHUB_EVENT_PATH"]).write_text(json.dumps(payload))

    def pull_request(self, files, **checkout):
        """A pull request from a fork, whose test merge is checked out after the base has moved on."""
        base, fork = self.repo.sha(), self.repo.fork("contributor")
        head = fork.push("change", files, by="contributor")
        self.repo.open_pull("change", fork=fork, by="contributor")
        self.checkout(
            merge_commit(self.repo, self.repo.push("main", {"NEWS.md": "News\n"}), head), **checkout
        )
        self.event("pull_request", {"pull_request": {"base": {"sha": base}, "head": {"sha": head}}})

    @property
    def outputs(self):
        return dict(row.split("=", 1) for row in Path(self.env["GITHUB_OUTPUT"]).read_text().splitlines())

    @property
    def summary(self):
        return Path(self.env["GITHUB_STEP_SUMMARY"]).read_text()

    def run_action(self, cache):
        """Runs action.yml's steps until one fails. Returns the exit code, the log and the outputs."""
        context = {"github.token": self.token}

        def expand(text):
            return re.sub(r"\$\{\{ (\S+) }}", lambda found: context[found[1]], text)

        context |= {f"inputs.{name}": expand(each["default"]) for name, each in ACTION["inputs"].items()}
        code, log = 0, ""
        for step in ACTION["runs"]["steps"]:
            if "if" in step:
                name, value = re.fullmatch(r"(\S+) != '(\w+)'", step["if"]).groups()
                if context[name] == value:
                    continue
            given = {name: expand(str(text)) for name, text in step.get("with", step.get("env")).items()}
            if "uses" in step:
                outputs = _use(step["uses"].partition("@")[0], given, cache)
            else:
                Path(self.env["GITHUB_OUTPUT"]).write_text("")
                done = subprocess.run(
                    [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                    cwd=self.workspace,
                    env={**os.environ, **self.env, **given},
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                )
                code, log, outputs = done.returncode, log + done.stdout, self.outputs
            context |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()}
            if code:
                break
        assert "steps.verify.outputs.outcome" in context, log
        return code, log, {name: expand(each["value"]) for name, each in ACTION["outputs"].items()}


def _use(action, inputs, cache):
    """Stands in for one of GitHub's own actions, and returns its outputs."""
    if action == "actions/setup-python":
        return {"python-path": sys.executable}
    entry = cache / inputs["key"]
    if action == "actions/cache/save":
        shutil.copytree(inputs["path"], entry, symlinks=True, copy_function=os.link)
        return {}
    assert action == "actions/cache/restore"
    if entry.exists():
        shutil.copytree(entry, inputs["path"], symlinks=True, copy_function=os.link)
    return {"cache-hit": "true" if entry.exists() else ""}
