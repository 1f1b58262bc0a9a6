"""Check runs, commit statuses and GitHub Actions."""

from collections.abc import Sequence
from pathlib import Path

from bot.github.api import Api
from bot.github.errors import Refused
from bot.github.identity import Identity
from bot.github.models import Annotation, Artifact, Button, CheckRun, Job, Listing, Status, WorkflowRun

MAX_LOG = 500_000_000
MAX_ARTIFACT = 100_000_000


class Checks:
    def __init__(self, api: Api, bot: Identity) -> None:
        self._api, self._bot = api, bot

    def get(self, check_id: int) -> CheckRun:
        return self._api.get(CheckRun, f"/check-runs/{check_id}")

    def on(self, sha: str) -> Listing[CheckRun]:
        """The latest run of each check on a commit. An Actions job is one of them, under the job's id."""
        return self._api.listing(CheckRun, f"/commits/{sha}/check-runs", "check_runs")

    def is_own(self, check: CheckRun) -> bool:
        return check.app.slug == self._bot.slug or 0 != check.app.id == self._bot.app_id

    def annotations(self, check_id: int) -> Listing[Annotation]:
        return self._api.listing(Annotation, f"/check-runs/{check_id}/annotations", limit=1000)

    def statuses(self, sha: str) -> Listing[Status]:
        """The latest status of each context on a commit."""
        return self._api.needing("statuses").listing(Status, f"/commits/{sha}/status", "statuses")

    def put(
        self,
        sha: str,
        name: str,
        marker: str,
        *,
        title: str,
        summary: str,
        conclusion: str | None = "neutral",
        buttons: Sequence[Button] = (),
    ) -> CheckRun:
        """Create or update the App's check run whose `external_id` is `marker`.

        With no conclusion it is in progress. A press of a button sends the marker back.
        """
        content = {
            "name": name,
            "external_id": marker,
            "output": {"title": title, "summary": summary},
            "actions": [button.model_dump() for button in buttons],
            **(
                {"status": "completed", "conclusion": conclusion} if conclusion else {"status": "in_progress"}
            ),
        }

        def update() -> CheckRun | None:
            for check in self._api.rows(CheckRun, f"/commits/{sha}/check-runs", "check_runs", filter="all"):
                if check.external_id == marker and self.is_own(check):
                    return self._api.write(CheckRun, "PATCH", f"/check-runs/{check.id}", content)
            return None

        return self._api.create(CheckRun, "/check-runs", {**content, "head_sha": sha}, update)


class Actions:
    def __init__(self, api: Api) -> None:
        self._api = api

    def run(self, run_id: int) -> WorkflowRun:
        return self._api.get(WorkflowRun, f"/actions/runs/{run_id}")

    def runs(self, sha: str) -> Listing[WorkflowRun]:
        return self._api.listing(WorkflowRun, "/actions/runs", "workflow_runs", head_sha=sha)

    def job(self, job_id: int) -> Job:
        return self._api.get(Job, f"/actions/jobs/{job_id}")

    def jobs(self, run_id: int) -> Listing[Job]:
        """The jobs of a run's latest attempt."""
        return self._api.listing(Job, f"/actions/runs/{run_id}/jobs", "jobs")

    def artifacts(self, run_id: int) -> Listing[Artifact]:
        return self._api.listing(Artifact, f"/actions/runs/{run_id}/artifacts", "artifacts")

    def save_log(self, job_id: int, target: Path, limit: int = MAX_LOG) -> bool:
        """Stream a job's log into a file. Returns False if it was cut; raises NotFound if it has expired."""
        return self._api.download(f"/actions/jobs/{job_id}/logs", target, limit)

    def save_artifact(self, artifact: Artifact, target: Path, limit: int = MAX_ARTIFACT) -> None:
        """Stream an artifact's zip into a file. Raises NotFound if it has expired."""
        path = f"/actions/artifacts/{artifact.id}/zip"
        if artifact.size_in_bytes > limit or not self._api.download(path, target, limit):
            target.unlink(missing_ok=True)
            raise Refused(f"the artifact {artifact.name} is larger than {limit:,} bytes")

    def rerun(self, run_id: int, attempt: int = 1) -> None:
        """Run the failed jobs again, unless the run is already past this attempt."""

        def once() -> None:
            if self.run(run_id).run_attempt <= attempt:
                self._api.once("POST", f"/actions/runs/{run_id}/rerun-failed-jobs")

        self._api.retrying(once)
