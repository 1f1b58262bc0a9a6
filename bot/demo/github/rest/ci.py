"""Checks, statuses, Actions and code scanning."""

from bot.demo.github.ci import FakeCheckRun, JobResult
from bot.demo.github.repos import FakeRepo
from bot.demo.github.rest.routes import by_id, route
from bot.demo.github.threads import check_length
from bot.demo.loopback_http import HttpRefusal, HttpReply, HttpRequest, Json, invalid, not_found


@route("GET ~/commits/*/check-runs", "checks")
def check_runs(repo: FakeRepo, request: HttpRequest, revision: str) -> HttpReply:
    checks = [
        check for check in repo.ci.checks.values() if check.sha == repo.branches.get(revision, revision)
    ]
    if request.query.get("filter") != "all":
        checks = list({(c.app, c.run and c.run.id, c.name): c for c in checks}.values())
    return request.page([repo.ci.check_json(check) for check in reversed(checks)], "check_runs")


@route("GET ~/check-runs/#/annotations", "checks")
def annotations(repo: FakeRepo, request: HttpRequest, check_id: str) -> HttpReply:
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
    sha = request.need("head_sha")
    if repo.git.line("cat-file", "--batch-check=%(objecttype)", stdin=sha.encode()) != "commit":
        raise HttpRefusal(422, f"No commit found for SHA: {sha}")
    check = FakeCheckRun(repo.hub.new_id(), sha, request.need("name"), repo.hub.slug, JobResult(None))
    return _write_check(repo, check, request.json)


@route("PATCH ~/check-runs/#", "checks")
def update_check_run(repo: FakeRepo, request: HttpRequest, check_id: str) -> Json:
    return _write_check(repo, by_id(repo.ci.bot_checks, check_id), request.json)


def _write_check(repo: FakeRepo, check: FakeCheckRun, sent: Json) -> Json:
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
    if len((text or "").encode()) > limit:
        raise invalid(f"{name} exceeds a maximum bytesize of {limit}")


@route("GET ~/commits/*/status", "statuses")
def combined_status(repo: FakeRepo, request: HttpRequest, revision: str) -> HttpReply:
    statuses = list(repo.ci.statuses.get(repo.branches.get(revision, revision), {}).values())
    states = {status["state"] for status in statuses}
    state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
    return request.page(statuses, "statuses", state=state)


@route("GET ~/actions/runs", "actions")
def runs(repo: FakeRepo, request: HttpRequest) -> HttpReply:
    found = [run for run in repo.ci.runs.values() if request.query.get("head_sha") in (None, run.sha)]
    return request.page([repo.ci.run_json(run) for run in reversed(found)], "workflow_runs")


@route("GET ~/actions/runs/#", "actions")
def get_run(repo: FakeRepo, request: HttpRequest, run_id: str) -> Json:
    return repo.ci.run_json(by_id(repo.ci.runs.values(), run_id))


@route("GET ~/actions/jobs/#", "actions")
def get_job(repo: FakeRepo, request: HttpRequest, job_id: str) -> Json:
    job = by_id(repo.ci.checks.values(), job_id)
    if not job.run:
        raise not_found()
    return repo.ci.job_json(job, job.run)


@route("GET ~/actions/jobs/#/logs", "actions")
def log(repo: FakeRepo, request: HttpRequest, job_id: str) -> HttpReply:
    text = by_id((job for job in repo.ci.checks.values() if job.run), job_id).result.log
    return _download(repo, text.encode() if isinstance(text, str) else text, "text/plain")


@route("GET ~/actions/runs/#/artifacts", "actions")
def artifacts(repo: FakeRepo, request: HttpRequest, run_id: str) -> HttpReply:
    rows = [
        {"id": a.id, "name": a.name, "size_in_bytes": len(a.archive or b""), "expired": a.archive is None}
        for a in by_id(repo.ci.runs.values(), run_id).artifacts
    ]
    return request.page(rows, "artifacts")


@route("GET ~/actions/artifacts/#/zip", "actions")
def archive(repo: FakeRepo, request: HttpRequest, artifact_id: str) -> HttpReply:
    artifact = by_id((a for run in repo.ci.runs.values() for a in run.artifacts), artifact_id)
    return _download(repo, artifact.archive, "application/zip")


def _download(repo: FakeRepo, content: bytes | None, media_type: str) -> HttpReply:
    if content is None:
        raise HttpRefusal(410, "Gone")
    return HttpReply(302, b"", {"Location": repo.hub.host(content, media_type, "storage")})


@route("POST ~/actions/runs/#/rerun-failed-jobs", "actions")
def rerun(repo: FakeRepo, request: HttpRequest, run_id: str) -> Json:
    run = by_id(repo.ci.runs.values(), run_id)
    if run.conclusion in (None, "success"):
        raise HttpRefusal(403, "This workflow run cannot be retried")
    run.attempt += 1
    failed = [name for name, job in run.jobs.items() if job.result.conclusion not in ("success", "skipped")]
    repo.ci.finish(run, dict.fromkeys(failed, JobResult(None)))
    return {}


@route("GET ~/code-scanning/alerts", "security_events")
def alerts(repo: FakeRepo, request: HttpRequest) -> HttpReply:
    if not repo.ci.alerts:
        raise HttpRefusal(404, "no analysis found")
    ref = request.query.get("ref", repo.default_branch)
    refs = (ref, f"refs/heads/{ref}")
    return request.page([alert for alert in repo.ci.alerts if alert["most_recent_instance"]["ref"] in refs])
