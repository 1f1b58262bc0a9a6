"""A thread as one version of Remend stored it, with the repository that it was about.

`python -m tests.support.stored FOLDER` makes one. A released one is never made again: add a folder instead.
"""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from bot.demo import sample
from bot.demo.github import StandIn
from bot.demo.harness import settings_for
from bot.demo.model import ScriptedModel
from bot.store import SQLITE_FILE, NewItem, open_store
from bot.triggers import parse
from tests.support.world import RATINGS, World, after, replies


def deliver(store, guid, thread, body):
    """As the webhook does. False means that this delivery came before."""
    return store.post(NewItem(thread, body, f"delivery:{guid}"))[0]


def make(target):
    """A repair that followed a rename, a question, and a remark that is still in the inbox."""
    with tempfile.TemporaryDirectory() as folder, StandIn(Path(folder)) as github, ScriptedModel() as model:
        scripted = {"model": "openai/scripted", "model_base_url": model.url, "model_api_key": "unused"}
        with World(github, settings_for(github, Path(folder), **scripted), model) as world:
            repo = world.shop()
            sample.script(model)
            model.script("patch", sample.PATCH, replies("An empty list would divide by zero."))
            model.script(
                "review", after(lambda: repo.push("main", {RATINGS: sample.RENAMED}), sample.APPROVE)
            )
            world.ask(repo)
            world.say(repo.pulls[0], "@remend why is this needed?")
            github.webhooks.lost = True
            repo.pulls[0].comment(f"@remend patch: {sample.REMARK}")
            github.webhooks.settle()
        delivery = github.webhooks.deliveries[-1]
        request = parse(delivery.event, delivery.payload, github.slug)
        with closing(open_store(world.settings.data_dir, None)) as store:
            deliver(store, delivery.guid, request.thread, request.model_dump_json())
        target.mkdir(parents=True, exist_ok=True)
        (target / "repository.txt").write_bytes(repo.git.git("fast-export", "--branches"))
        with closing(sqlite3.connect(world.settings.data_dir / SQLITE_FILE)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            lines = [*database.iterdump(), f"PRAGMA user_version = {version};"]
        (target / "store.sql").write_text("\n".join(lines) + "\n")


def restore_store(source, data_dir):
    data_dir.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(data_dir / SQLITE_FILE)) as database:
        database.executescript((source / "store.sql").read_text())


def restore_repository(source, github, state):
    """The branches with the same commits, the issue with its live comment, and the pull request."""
    repo, work = github.create_repo(state.repo.full_name, sample.FILES), state.runs[0]
    repo.git.git("fast-import", "--force", "--quiet", stdin=(source / "repository.txt").read_bytes())
    for branch in (work.destination.base, work.destination.branch):
        repo.branches[branch] = repo.git.resolve(f"refs/heads/{branch}")
    issue = repo.open_issue(sample.TITLE, sample.BODY)
    issue.comment(f"<!-- remend:run:{work.run} -->", by=github.bot).id = work.comment.id
    return issue, repo.open_pull(work.destination.branch, work.text.title, by=github.bot)


if __name__ == "__main__":
    make(Path(sys.argv[1]))
