"""Checks, statuses, Actions and code scanning."""

from bot.demo.github.ci import FakeCheckRun, JobResult
from bot.demo.github.repos import FakeRepo
from bot.demo.github.rest.routes import by_id, route
from bot.demo.github.threads import check_length
from bot.demo.loopback_http import HttpRefusal, HttpReply, HttpRequest, Json, invalid, not_found


@route("GET ~/commits/*/check-runs", "checks")
def check_runs(repo: FakeRepo, request: HttpRequest, revision: str) -> HttpReply:
    """List a page of a commit's check runs, without superseded ones unless `filter=all`."""
    checks = [
        check for check in repo.ci.checks.values() if check.sha == repo.branches.get(revision, revision)
    ]
    if request.query.get("filter") != "all":
        checks = list({(c.app, c.run and c.run.id, c.name): c for c in checks}.values())
    return request.page([repo.ci.check_json(check) for check in reversed(checks)], "check_runs")


@route("GET ~/check-runs/#/annotations", "checks")
def annotations(repo: FakeRepo, request: HttpRequest, check_id: str) -> HttpReply:
    """List a page of a check run's annotations."""
    return request.page(
        [
            {
                "path": path,
                "start_line": line,
                "end_line": line,
                "annotation_level": "failure",
                "message": text,
            }
            for path, line, text in by_id(repo.ci.checks.values(), check_id).result.annotations
        ]
    )


@route("POST ~/check-runs", "checks")
def create_check_run(repo: FakeRepo, request: HttpRequest) -> Json:
    """Create a check run for the App on a commit, or answer 422 if the commit is unknown."""
    sha = request.need("head_sha")
    if repo.git.line("cat-file", "--batch-check=%(objecttype)", stdin=sha.encode()) != "commit":
        raise HttpRefusal(422, f"No commit found for SHA: {sha}")
    check = FakeCheckRun(repo.hub.new_id(), sha, request.need("name"), repo.hub.slug, JobResult(None))
    return _write_check(repo, check, request.json)


@route("PATCH ~/check-runs/#", "checks")
def update_check_run(repo: FakeRepo, request: HttpRequest, check_id: str) -> Json:
    """Update one of the App's own check runs, and return its JSON."""
    return _write_check(repo, by_id(repo.ci.bot_checks, check_id), request.json)


def _write_check(repo: FakeRepo, check: FakeCheckRun, sent: Json) -> Json:
    """Apply a request's fields to a check run, send its webhook, and return its JSON.

    Annotations are added to the earlier ones. Raises a 422 refusal if a field is over GitHub's limits.
    """
    output, buttons = sent.get("output", check.output), sent.get("actions", check.buttons)
    for name in ("summary", "text"):
        _within_bytes(65_535, name, output.get(name))
    for annotation in output.get("annotations", ()):
        check_length(255, "title", annotation.get("title"))
        for name in ("message", "raw_details"):
            _within_bytes(64 * 1024, name, annotation.get(name))
    if len(buttons) > 3:
        raise invalid("No more than 3 actions are allowed")
    for button in buttons:
        for name, limit in (("label", 20), ("identifier", 20), ("description", 40)):
            check_length(limit, name, button[name])
    check.name, check.external_id = sent.get("name", check.name), sent.get("external_id", check.external_id)
    added = [(each["path"], each["start_line"], each["message"]) for each in output.pop("annotations", ())]
    if len(added) > 50:
        raise invalid("No more than 50 annotations are allowed")
    check.output, check.buttons = output, buttons
    conclusion = sent.get("conclusion") if sent.keys() & {"conclusion", "status"} else check.result.conclusion
    check.result = JobResult(conclusion, annotations=[*check.result.annotations, *added])
    repo.ci.announce(check)
    return repo.ci.check_json(check)


def _within_bytes(limit: int, name: str, text: str | None) -> None:
    """Raise a 422 refusal if the field `name` is over `limit` bytes in UTF-8."""
    if len((text or "").encode()) > limit:
        raise invalid(f"{name} exceeds a maximum bytesize of {limit}")


@route("GET ~/commits/*/status", "statuses")
def combined_status(repo: FakeRepo, request: HttpRequest, revision: str) -> HttpReply:
    """Return a page of a commit's statuses, with their combined state."""
    statuses = list(repo.ci.statuses.get(repo.branches.get(revision, revision), {}).values())
    states = {status["state"] for status in statuses}
    if states & {"failure", "error"}:
        state = "failure"
    elif states == {"success"}:
        state = "success"
    else:
        state = "pending"
    return request.page(statuses, "statuses", state=state)


@route("GET ~/actions/runs", "actions")
def runs(repo: FakeRepo, request: HttpRequest) -> HttpReply:
    """List a page of workflow runs, newest first, only those of `head_sha` if it is given."""
    found = [run for run in repo.ci.runs.values() if request.query.get("head_sha") in (None, run.sha)]
    return request.page([repo.ci.run_json(run) for run in reversed(found)], "workflow_runs")


@route("GET ~/actions/runs/#", "actions")
def get_run(repo: FakeRepo, request: HttpRequest, run_id: str) -> Json:
    """Return a workflow run's JSON, or 404."""
    return repo.ci.run_json(by_id(repo.ci.runs.values(), run_id))


@route("GET ~/actions/jobs/#", "actions")
def get_job(repo: FakeRepo, request: HttpRequest, job_id: str) -> Json:
    """Return an Actions job's JSON, or 404."""
    job = by_id(repo.ci.checks.values(), job_id)
    if not job.run:
        raise not_found()
    return repo.ci.job_json(job, job.run)


@route("GET ~/actions/jobs/#/logs", "actions")
def log(repo: FakeRepo, request: HttpRequest, job_id: str) -> HttpReply:
    """Redirect to the download of an Actions job's log, or answer 410 if it has expired."""
    text = by_id((job for job in repo.ci.checks.values() if job.run), job_id).result.log
    return _download(repo, text.encode() if isinstance(text, str) else text, "text/plain")


@route("GET ~/actions/runs/#/artifacts", "actions")
def artifacts(repo: FakeRepo, request: HttpRequest, run_id: str) -> HttpReply:
    """List a page of a workflow run's artifacts."""
    rows = [
        {"id": a.id, "name": a.name, "size_in_bytes": len(a.archive or b""), "expired": a.archive is None}
        for a in by_id(repo.ci.runs.values(), run_id).artifacts
    ]
    return request.page(rows, "artifacts")


@route("GET ~/actions/artifacts/#/zip", "actions")
def archive(repo: FakeRepo, request: HttpRequest, artifact_id: str) -> HttpReply:
    """Redirect to the download of an artifact's zip file, or answer 410 if it has expired."""
    artifact = by_id((a for run in repo.ci.runs.values() for a in run.artifacts), artifact_id)
    return _download(repo, artifact.archive, "application/zip")


def _download(repo: FakeRepo, content: bytes | None, media_type: str) -> HttpReply:
    """Host the content and return a redirect to it. None means expired, and raises a 410 refusal."""
    if content is None:
        raise HttpRefusal(410, "Gone")
    return HttpReply(302, b"", {"Location": repo.hub.host(content, media_type, "storage")})


@route("POST ~/actions/runs/#/rerun-failed-jobs", "actions")
def rerun(repo: FakeRepo, request: HttpRequest, run_id: str) -> Json:
    """Restart a workflow run's failed jobs as a new attempt, or answer 403 if it is running or passed."""
    run = by_id(repo.ci.runs.values(), run_id)
    if run.conclusion in (None, "success"):
        raise HttpRefusal(403, "This workflow run cannot be retried")
    run.attempt += 1
    failed = [name for name, job in run.jobs.items() if job.result.conclusion not in ("success", "skipped")]
    repo.ci.finish(run, dict.fromkeys(failed, JobResult(None)))
    return {}


@route("GET ~/code-scanning/alerts", "security_events")
def alerts(repo: FakeRepo, request: HttpRequest) -> HttpReply:
    """List a page of a ref's code-scanning alerts, or answer 404 if the repository has none at all."""
    if not repo.ci.alerts:
        raise HttpRefusal(404, "no analysis found")
    ref = request.query.get("ref", repo.default_branch)
    refs = (ref, f"refs/heads/{ref}")
    return request.page([alert for alert in repo.ci.alerts if alert["most_recent_instance"]["ref"] in refs])
