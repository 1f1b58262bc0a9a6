"""Check runs, commit statuses and GitHub Actions."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bot.github.api import listing, parse_as
from bot.github.errors import Refused
from bot.github.identity import Resource
from bot.github.models import Annotation, Artifact, Button, CheckRun, CommitStatus, Job, Listing, WorkflowRun

MAX_LOG = 500_000_000
MAX_ARTIFACT = 100_000_000

# GitHub's limits on a check run. Its docs give the summary's in characters, but it counts bytes of UTF-8.
MAX_SUMMARY_BYTES = 65_535
MAX_MESSAGE_BYTES = 64_000
MAX_TITLE_CHARACTERS = 255
MAX_ANNOTATIONS = 50  # in one request
CUT_NOTICE = "\n\n… cut to fit GitHub's limit."


class Checks(Resource):
    """A repository's check runs and commit statuses."""

    def on(self, sha: str) -> Listing[CheckRun]:
        """List a commit's check runs: the latest run of each check in each suite.

        A GitHub Actions job is a check run, with the job's id.
        """
        return listing(self._rows(CheckRun, self._rest.checks.list_for_ref, sha, key="check_runs"))

    def is_own(self, check: CheckRun) -> bool:
        """Whether this App created the check run."""
        app = check.app
        return app.slug == self.bot.slug or (app.id != 0 and app.id == self.bot.app_id)

    def annotations(self, check_id: int) -> Listing[Annotation]:
        """List a check run's annotations; at most 1,000."""
        return listing(self._rows(Annotation, self._rest.checks.list_annotations, check_id), 1000)

    def statuses(self, sha: str) -> Listing[CommitStatus]:
        """The latest status of each context on a commit."""
        call = self._rest.repos.get_combined_status_for_ref
        return listing(self._rows(CommitStatus, call, sha, key="statuses"))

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
        annotations: Sequence[Annotation] = (),
    ) -> CheckRun:
        """Create or update the App's check run on commit `sha` whose `external_id` is `marker`.

        With no conclusion it is in progress. Text and annotations over GitHub's limits are cut. A check run
        that has annotations already gets no more.
        """
        output = {"title": title[:MAX_TITLE_CHARACTERS], "summary": _truncate(summary, MAX_SUMMARY_BYTES)}
        rows = [_annotation_row(each) for each in annotations[:MAX_ANNOTATIONS]]
        state = {"status": "completed", "conclusion": conclusion} if conclusion else {"status": "in_progress"}
        content = {
            "name": name,
            "external_id": marker,
            "output": output | ({"annotations": rows} if rows else {}),
            "actions": [button.model_dump() for button in buttons],
            **state,
        }
        checks, at = self._rest.checks, self._at

        def update() -> CheckRun | None:
            """Update and return the App's check run that has the marker, or return None if there is none.

            Annotations are sent only if it has none yet.
            """
            for check in self._rows(CheckRun, checks.list_for_ref, sha, key="check_runs", filter_="all"):
                if check.external_id == marker and self.is_own(check):
                    # An update adds its annotations to those that are there.
                    once = {"output": output} if check.output.annotations_count else {}
                    return parse_as(CheckRun, checks.update(*at, check.id, **content | once))
            return None

        return self._api.create(CheckRun, lambda: checks.create(*at, head_sha=sha, **content), update)


def _annotation_row(annotation: Annotation) -> dict[str, object]:
    """Convert an annotation to its API form, with its title and message cut to GitHub's limits."""
    return annotation.model_dump(exclude={"raw_details"}) | {
        "title": annotation.title[:MAX_TITLE_CHARACTERS],
        "message": _truncate(annotation.message, MAX_MESSAGE_BYTES),
    }


def _truncate(text: str, limit: int) -> str:
    """Truncate a text to at most `limit` bytes of UTF-8, with a notice at the end if it was cut.

    It ends after a whole line where it can, since half a code span would be read as Markdown.
    """
    content = text.encode(errors="replace")
    if len(content) <= limit:
        return content.decode()
    start = content[: limit - len(CUT_NOTICE.encode())].decode(errors="ignore")
    return (start.rpartition("\n")[0] or start) + CUT_NOTICE


class Actions(Resource):
    """A repository's GitHub Actions: workflow runs, jobs, logs and artifacts."""

    def runs(self, sha: str) -> Listing[WorkflowRun]:
        """List the workflow runs for a commit."""
        call = self._rest.actions.list_workflow_runs_for_repo
        return listing(self._rows(WorkflowRun, call, key="workflow_runs", head_sha=sha))

    def job(self, job_id: int) -> Job:
        """Fetch one job of a workflow run."""
        return parse_as(Job, self._rest.actions.get_job_for_workflow_run(*self._at, job_id))

    def artifacts(self, run_id: int) -> Listing[Artifact]:
        """List the artifacts of a workflow run."""
        call = self._rest.actions.list_workflow_run_artifacts
        return listing(self._rows(Artifact, call, run_id, key="artifacts"))

    def save_log(self, job_id: int, target: Path, limit: int = MAX_LOG) -> bool:
        """Stream a job's log into a file. Returns False if it was cut; raises NotFound if it has expired."""
        get = self._rest.actions.download_job_logs_for_workflow_run
        return self._api.download(lambda: get(*self._at, job_id, stream=True), target, limit)

    def save_artifact(self, artifact: Artifact, target: Path, limit: int = MAX_ARTIFACT) -> None:
        """Stream an artifact's zip into a file. Raises NotFound if expired, Refused if over `limit`."""
        get = partial(self._rest.actions.download_artifact, *self._at, artifact.id, "zip", stream=True)
        if artifact.size_in_bytes > limit or not self._api.download(get, target, limit):
            target.unlink(missing_ok=True)
            raise Refused(f"the artifact {artifact.name} is larger than {limit:,} bytes")

    def rerun(self, run_id: int, attempt: int = 1) -> None:
        """Restart a workflow run's failed jobs, unless the run is already past `attempt`."""
        actions = self._rest.actions

        def once() -> None:
            """Restart the failed jobs, unless a later attempt of the run has begun."""
            if parse_as(WorkflowRun, actions.get_workflow_run(*self._at, run_id)).run_attempt <= attempt:
                actions.re_run_workflow_failed_jobs(*self._at, run_id)

        self._api.retrying(once, nested=True)
