"""A change that breaks the sample repository, what CI says of it, and the lines that mend it."""

from bot.demo import sample
from bot.demo.github import JobResult
from bot.demo.model import call, says

COMMAND = "python -m unittest tests/test_ratings.py"
BROKEN = sample.RATINGS.replace("int(average(ratings))", "int(average(ratings) + 1)")
PASSED = JobResult("success")
RUNNING = JobResult(None)


def log(command, output):
    lines = [
        f"##[group]Run {command}",
        f"\x1b[36;1m{command}\x1b[0m",
        "shell: /usr/bin/bash -e {0}",
        "##[endgroup]",
        *output.splitlines(),
        "##[error]Process completed with exit code 1.",
    ]
    return "".join(f"2026-03-01T10:00:00.0000000Z {line}\r\n" for line in lines)


def traceback(
    test="test_stars", error="'****' != '***'", path="/home/runner/work/shop/shop/tests/test_ratings.py"
):
    return (
        f"{'=' * 70}\nFAIL: {test} (tests.test_ratings.RatingsTest.{test})\n{'-' * 70}\n"
        f'Traceback (most recent call last):\n  File "{path}", line 11, in {test}\n'
        f"AssertionError: {error}\n\n{'-' * 70}\nRan 2 tests in 0.001s\n\nFAILED (failures=1)\n"
    )


def failed(test="test_stars", command=COMMAND, **details):
    return JobResult("failure", log(command, traceback(test, **details)))


OFFLINE = JobResult("failure", log("git submodule update", "fatal: Could not resolve host: example.com"))


def edit(old, new, path="shop/ratings.py", title="Give one star for each whole point"):
    return says(
        "I mend it.",
        call("edit_file", path=path, old=old, new=new),
        call("submit_patch", title=title, summary="It gave one star too many."),
    )


MEND = edit(" + 1)", ")")
BLAME = says("It is the patch.", call("submit_diagnosis", agent="patch", feedback="Mend the cause."))


def script(model):
    model.script(
        "reproducer", says("It exists.", call("submit_reproducer", command=COMMAND, summary="It fails."))
    )
    model.script("context", sample.LOCATE)
    model.script("patch", MEND)
    model.script("self-fix", BLAME)


def broken_pull(repo, by="maintainer", branch="stars", **options):
    repo.push(branch, {"shop/ratings.py": BROKEN}, by=by)
    return repo.open_pull(branch, "Round the stars", by=by, **options)


def report(world, repo, revision, **jobs):
    run = repo.ci.workflow(revision, jobs)
    world.settle()
    return run


def said(thread):
    return [comment.body for comment in thread.bot_comments]


def buttons(check):
    return [button["label"] for button in check.buttons]
