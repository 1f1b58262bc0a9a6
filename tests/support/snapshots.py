"""A server's whole store in the middle of its work, with what GitHub then showed.

`python -P tests/support/snapshots.py FOLDER` takes that of the release whose checkout is on PYTHONPATH.
For format 1, import `settings_for` from `bot.demo.studio`. A released snapshot is never taken again.
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from bot.demo import sample
from bot.demo.github import StandIn
from bot.demo.harness import settings_for
from bot.demo.model import ScriptedModel
from bot.store import SQLITE_FILE
from tests.support.redis import RedisServer
from tests.support.waiting import eventually
from tests.support.world import Gate, World


def take(target, redis=None):
    """acme/shop has an open pull request, and a run that waits for its review. acme/ask has a proposal."""
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder, StandIn(Path(folder)) as github, ScriptedModel() as model:
        scripted = {"model": "openai/scripted", "model_base_url": model.url, "model_api_key": "unused"}
        settings = settings_for(github, Path(folder), redis_url=redis and redis.url, **scripted)
        with World(github, settings, model) as world:
            shop = world.shop()
            ask = github.create_repo("acme/ask", sample.FILES | {".github/remend.yml": "mode: propose"})
            for repo in (shop, ask):
                sample.script(model)
                world.ask(repo)
            sample.script(model)
            model.script("review", gate := Gate(sample.APPROVE))
            issue = shop.open_issue(sample.TITLE, f"{sample.BODY}\n@remend fix")
            gate.wait()
            eventually(lambda: issue.bot_comments)
            if redis:
                redis.client.save()
                shutil.copy(redis.folder / "dump.rdb", target)
            else:
                with closing(sqlite3.connect(settings.data_dir / SQLITE_FILE)) as database:
                    (version,) = database.execute("PRAGMA user_version").fetchone()
                    lines = [*database.iterdump(), f"PRAGMA user_version = {version};\n"]
                (target / "store.sql").write_text("\n".join(lines))
            shown = {repo.full_name: _describe(repo) for repo in (shop, ask)}
            (target / "github.json").write_text(json.dumps(shown, indent=1) + "\n")
            gate.open()


def _describe(repo):
    threads = [
        {
            "title": thread.title,
            "body": thread.body,
            "branch": getattr(thread, "branch", None),
            "comments": [(each.id, each.author, each.body) for each in thread.comments],
            "reviews": [
                (review.body, [(note.path, note.line, note.body) for note in review.comments])
                for review in getattr(thread, "reviews", [])
            ],
        }
        for thread in repo.threads.values()
    ]
    return {"git": repo.git.git("fast-export", "--branches").decode(), "threads": threads}


def restore_github(source, github):
    """Returns the repositories. Nobody is told of what is restored."""
    while github.new_id() < 5000:  # past the ids that are restored
        pass
    github.webhooks.lost, repos = True, []
    for name, shown in json.loads((source / "github.json").read_text()).items():
        repos.append(repo := github.create_repo(name, sample.FILES))
        repo.git.git("fast-import", "--force", "--quiet", stdin=shown["git"].encode())
        refs = repo.git.line("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads")
        repo.branches = dict(line.split() for line in refs.splitlines())
        for each in shown["threads"]:
            if each["branch"]:
                thread = repo.open_pull(each["branch"], each["title"], each["body"], by=github.bot)
            else:
                thread = repo.open_issue(each["title"], each["body"])
            for number, author, body in each["comments"]:
                thread.comment(body, by=author).id = number
            for body, notes in each["reviews"]:
                thread.review(body, notes, by=github.bot)
    github.webhooks.settle()
    github.webhooks.deliveries.clear()
    github.webhooks.lost = False
    return repos


def restore_redis(source, redis):
    """Redis reads a dump only where it keeps no append-only file."""
    redis.kill()
    shutil.copy(source / "dump.rdb", redis.folder)
    redis.start("--appendonly", "no")


if __name__ == "__main__":
    take(Path(sys.argv[1], "sqlite"))
    with RedisServer() as server:
        take(Path(sys.argv[1], "redis"), server)
