"""Check runs, Actions, commit statuses and code-scanning alerts. Nothing runs: the caller gives results."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bot.demo.github.hub import MAINTAINER, atomic
from bot.demo.github.pulls import FakePull, pulls_of
from bot.demo.github.threads import FakeIssueTracker
from bot.demo.loopback_http import Json, invalid

ACTIONS = "github-actions"


@dataclass(frozen=True)
class JobResult:
    """The result to report for a CI job or check run.

    A `conclusion` of None means still running, and a `log` of None means expired. An annotation is (path,
    line, message).
    """

    conclusion: str | None = "success"
    log: str | bytes | None = ""
    annotations: Sequence[tuple[str, int, str]] = ()


@dataclass
class FakeCheckRun:
    """A check run on a commit. It is an Actions job if it has a `run`."""

    id: int
    sha: str
    name: str
    app: str
    result: JobResult
    output: Json = field(default_factory=dict)
    external_id: str = ""
    buttons: list[Json] = field(default_factory=list)
    run: FakeWorkflowRun | None = field(default=None, repr=False)
    attempt: int = 1


@dataclass
class FakeArtifact:
    """A zip archive that a workflow run uploaded."""

    id: int
    name: str
    archive: bytes | None  # None once it has expired


@dataclass
class FakeWorkflowRun:
    """A run of a GitHub Actions workflow, with the latest attempt of each job."""

    id: int
    sha: str
    name: str
    actor: str
    event: str
    attempt: int = 1
    jobs: dict[str, FakeCheckRun] = field(default_factory=dict)
    artifacts: list[FakeArtifact] = field(default_factory=list)

    @property
    def conclusion(self) -> str | None:
        """The overall result of the jobs: failure, cancelled or success, or None while one is running."""
        results = {job.result.conclusion for job in self.jobs.values()}
        if None in results:
            return None
        if results & {"failure", "timed_out"}:
            return "failure"
        return "cancelled" if "cancelled" in results else "success"


class FakeCi:
    """One repository's check runs, workflow runs, commit statuses and code-scanning alerts."""

    def __init__(self, repo: FakeIssueTracker) -> None:
        self.repo, self.hub = repo, repo.hub
        self.checks: dict[int, FakeCheckRun] = {}
        self.runs: dict[int, FakeWorkflowRun] = {}
        self.statuses: dict[str, dict[str, Json]] = {}  # by commit, then by context
        self.alerts: list[Json] = []

    @property
    def bot_checks(self) -> list[FakeCheckRun]:
        """The check runs that the App itself created."""
        return [check for check in list(self.checks.values()) if check.app == self.hub.slug]

    @atomic
    def workflow(
        self,
        revision: str,
        jobs: Mapping[str, JobResult],
        *,
        name: str = "CI",
        artifacts: Mapping[str, Mapping[str, str | bytes] | bytes | None] = {},
        by: str = MAINTAINER,
        event: str = "",
    ) -> FakeWorkflowRun:
        """Create an Actions run on a revision with these job results, and send its webhooks.

        Each artifact is files by path, an archive's bytes, or None if it has expired.
        """
        run = FakeWorkflowRun(self.hub.new_id(), self.repo.sha(revision), name, by, event)
        run.artifacts = [
            FakeArtifact(self.hub.new_id(), key, _zip(files)) for key, files in artifacts.items()
        ]
        self.runs[run.id] = run
        self.finish(run, jobs)
        return run

    @atomic
    def finish(self, run: FakeWorkflowRun, jobs: Mapping[str, JobResult]) -> None:
        """Set the results of a workflow run's jobs, and send the webhooks.

        A job that had already ended gets a new check run, as in a re-run.
        """
        for name, result in jobs.items():
            if name not in run.jobs or run.jobs[name].result.conclusion:
                check = FakeCheckRun(
                    self.hub.new_id(), run.sha, name, ACTIONS, result, run=run, attempt=run.attempt
                )
                run.jobs[name] = self.checks[check.id] = check
            run.jobs[name].result = result
        for name in jobs:
            self.announce(run.jobs[name])
        if run.conclusion:
            self.repo.emit("workflow_run", run.actor, action="completed", workflow_run=self.run_json(run))

    @atomic
    def check(
        self,
        revision: str,
        name: str,
        result: JobResult,
        *,
        app: str = "linter",
        summary: str = "",
        text: str = "",
    ) -> FakeCheckRun:
        """Create a check run from another App on a revision, and send its webhook."""
        output = {"title": name, "summary": summary, "text": text}
        check = FakeCheckRun(self.hub.new_id(), self.repo.sha(revision), name, app, result, output)
        self.announce(check)
        return check

    @atomic
    def status(self, revision: str, context: str, state: str, description: str = "", url: str = "") -> None:
        """Set a commit status on a revision, and send the `status` webhook."""
        sha = self.repo.sha(revision)
        status = {"context": context, "state": state, "description": description, "target_url": url or None}
        self.statuses.setdefault(sha, {})[context] = status
        branches = [{"name": name} for name, tip in self.repo.branches.items() if tip == sha]
        self.repo.emit("status", None, sha=sha, branches=branches, **status)

    @atomic
    def press(self, check: FakeCheckRun, button: str, *, by: str = MAINTAINER) -> None:
        """Send the webhook for a user pressing a check run's button, given by label or identifier.

        Raises a 422 refusal if the check run is not completed or has no such button.
        """
        names = [b["identifier"] for b in check.buttons if button in (b["label"], b["identifier"])]
        if not names or not check.result.conclusion:
            raise invalid(f"the check run {check.name} shows no button {button}")
        pressed = {"check_run": self._check_event(check), "requested_action": {"identifier": names[0]}}
        self.repo.emit("check_run", by, action="requested_action", **pressed)

    @atomic
    def rerun(self, check: FakeCheckRun, *, suite: bool = False, by: str = MAINTAINER) -> None:
        """Send the webhook for a user pressing Re-run on a check run, or on its whole suite."""
        described = self._check_event(check)
        if suite:
            shared = {name: described[name] for name in ("app", "head_sha", "pull_requests")}
            payload = {
                "action": "rerequested",
                "check_suite": described["check_suite"] | shared,
                "repository": self.repo.json(),
                "sender": self.hub.user(by),
                "installation": {"id": self.hub.installation_id},
            }
            self.hub.webhooks.send("check_suite", payload)  # An App gets this without subscribing.
        else:
            self.repo.emit("check_run", by, action="rerequested", check_run=described)

    @atomic
    def enqueue(self, pull: FakePull, *, by: str = MAINTAINER) -> str:
        """Simulate a pull request entering an empty merge queue, and return the commit to check.

        It creates the merge commit on a queue branch, and sends the `merge_group` webhook.
        """
        git, base = self.repo.git, pull.base_sha
        tree = git.line("merge-tree", "--write-tree", base, pull.head)
        head = git.commit(
            tree, [base, pull.head], f"Merge pull request #{pull.number}", by, f"{by}@example.com"
        )
        branch = f"gh-readonly-queue/{pull.base}/pr-{pull.number}-{base}"
        self.repo.move(branch, head, by)
        group = {
            "head_sha": head,
            "head_ref": f"refs/heads/{branch}",
            "base_sha": base,
            "base_ref": f"refs/heads/{pull.base}",
        }
        self.repo.emit("merge_group", by, action="checks_requested", merge_group=group)
        return head

    @atomic
    def alert(
        self, rule: str, path: str, line: int, message: str, *, tool: str = "CodeQL", ref: str | None = None
    ) -> None:
        """Add an open code-scanning alert, by default on the default branch. No webhook is sent."""
        number = len(self.alerts) + 1
        instance = {
            "ref": ref or f"refs/heads/{self.repo.default_branch}",
            "message": {"text": message},
            "location": {"path": path, "start_line": line, "end_line": line},
        }
        self.alerts.append(
            {
                "number": number,
                "state": "open",
                "html_url": f"{self.repo.html_url}/security/code-scanning/{number}",
                "rule": {"id": rule, "severity": "warning"},
                "tool": {"name": tool},
                "most_recent_instance": instance,
            }
        )

    def announce(self, check: FakeCheckRun) -> None:
        """Store a check run and send its `check_run` webhook, as created or completed."""
        self.checks[check.id] = check
        action = "completed" if check.result.conclusion else "created"
        self.repo.emit("check_run", f"{check.app}[bot]", action=action, check_run=self._check_event(check))

    def _check_event(self, check: FakeCheckRun) -> Json:
        """Return a check run's JSON for a webhook, which unlike the API's also names the branch."""
        described = self.check_json(check)
        described["check_suite"]["head_branch"] = self._branch(check.sha)
        return described

    def check_json(self, check: FakeCheckRun) -> Json:
        """Return a check run as GitHub's checks API shows it."""
        output = {"title": None, "summary": None, "text": None, **check.output}
        return self._common_json(check, check.result.conclusion) | {
            "app": self.hub.app(check.app),
            "check_suite": {"id": (check.run or check).id},
            "external_id": check.external_id,
            "output": output | {"annotations_count": len(check.result.annotations)},
            "pull_requests": self._pulls(check.sha),
        }

    def job_json(self, job: FakeCheckRun, run: FakeWorkflowRun) -> Json:
        """Return a job as GitHub's Actions API shows it."""
        return self._common_json(job, job.result.conclusion) | {"run_id": run.id, "run_attempt": job.attempt}

    def run_json(self, run: FakeWorkflowRun) -> Json:
        """Return a workflow run as GitHub's Actions API shows it."""
        pull = next((pull for pull in pulls_of(self.repo) if pull.head == run.sha), None)
        return self._common_json(run, run.conclusion) | {
            "run_attempt": run.attempt,
            "event": run.event or ("pull_request" if pull else "push"),
            "check_suite_id": run.id,
            "path": f".github/workflows/{run.name.lower()}.yml",
            "actor": self.hub.user(run.actor),
            "head_branch": pull.branch if pull else self._branch(run.sha),
            "head_repository": {"full_name": (pull.source if pull else self.repo).full_name},
            "pull_requests": self._pulls(run.sha),
        }

    def _common_json(self, task: FakeCheckRun | FakeWorkflowRun, conclusion: str | None) -> Json:
        """Return the JSON fields that check runs, jobs and workflow runs have in common."""
        return {
            "id": task.id,
            "name": task.name,
            "head_sha": task.sha,
            "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion,
            "html_url": f"{self.repo.html_url}/runs/{task.id}",
        }

    def _branch(self, sha: str) -> str | None:
        """Return the name of a branch whose tip is this commit, or None."""
        return next((name for name, tip in self.repo.branches.items() if tip == sha), None)

    def _pulls(self, sha: str) -> list[Json]:
        """Return as JSON the numbers of the open pull requests with this head commit, except from forks."""
        return [
            {"number": p.number}
            for p in pulls_of(self.repo)
            if (p.source, p.head, p.state) == (self.repo, sha, "open")
        ]


def _zip(files: Mapping[str, str | bytes] | bytes | None) -> bytes | None:
    """Pack files into a zip archive's bytes. Bytes and None are returned unchanged."""
    if files is None or isinstance(files, bytes):
        return files
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return buffer.getvalue()
