"""A running Remend, with GitHub and the model stood in for, and the sample repository."""

import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress

from agents.journal import Run
from bot.demo import sample
from bot.demo.harness import Harness
from bot.demo.model import call, says
from bot.github import RetryPolicy
from bot.jobs.thread import load_state
from bot.store import StoreDown
from tests.support.markdown import Page
from tests.support.waiting import eventually

QUICK = RetryPolicy(backoff=0.01)
RATINGS = "shop/ratings.py"
GUARDED = sample.RATINGS.replace(
    "    return round", "    if not values:\n        return 0.0\n    return round"
)
FIX = {RATINGS: GUARDED, "tests/test_no_reviews.py": sample.NEW_TEST}


class World(Harness):
    def __init__(self, github, settings, model):
        super().__init__(github, settings, QUICK)
        self.model = model

    def settle(self, seconds=120):
        """Also through an outage of the store, and until work that was put off has been done."""

        def idle():
            with suppress(StoreDown):
                Harness.settle(self, seconds)
                return not any(map(self._unfinished, self.github.repos.values()))
            return False

        eventually(idle, seconds)

    def _unfinished(self, repo):
        store = self.server.store
        states = filter(
            None, (load_state(store, store.state(key_of(each))) for each in [*repo.threads.values()])
        )
        return any(record.active for state in states for record in state.runs)

    def shop(self, files=None, config=None, **options):
        extra = {".github/remend.yml": config} if config else {}
        return self.github.create_repo("acme/shop", sample.FILES | extra | (files or {}), **options)

    def ask(self, repo, text="@remend fix this", **options):
        """Open the sample issue, mention Remend on it, and wait for the work to end."""
        issue = repo.open_issue(sample.TITLE, sample.BODY)
        issue.comment(text, **options)
        self.settle()
        return issue

    def repaired(self, **options):
        """The sample repository, its issue, and the pull request that mends it. No request is counted yet."""
        repo = self.shop(**options)
        issue = self.ask(repo)
        (pull,) = repo.pulls
        self.model.requests.clear()
        return repo, issue, pull

    def say(self, thread, text, **options):
        """Comment, wait for the work to end, and return the text of what Remend has newly posted there."""
        before = len(thread.bot_comments)
        thread.comment(text, **options)
        self.settle()
        return "\n".join(shown(comment) for comment in thread.bot_comments[before:])

    def reply(self, note, text, **options):
        """The same under a review comment."""
        before = len(note.replies)
        note.reply(text, **options)
        self.settle()
        return "\n".join(shown(each) for each in note.replies[before:] if each.author == self.github.bot)

    def meanwhile(self, action, line):
        """A line of the script that waits until the server has heard of what `action` does."""
        return after(lambda: (action(), self.github.webhooks.settle()), line)

    def state(self, thread):
        return load_state(self.server.store, self.server.store.state(key_of(thread)))

    def run(self, thread):
        return Run.load(self.server.store.journal(self.state(thread).runs[-1].run))

    def restart(self, **settings):
        self.server.stop()
        self.settings = self.settings.model_copy(update=settings)
        self.start()


def propose(repo, files, by="maintainer", fork=False):
    source = repo.fork(by) if fork else repo
    source.push("topic", files, by=by)
    return repo.open_pull("topic", by=by, fork=source if fork else None)


def key_of(thread):
    return f"{thread.repo.id}#{thread.number}"


def shown(post):
    """What a reader sees of a post, with every section open."""
    return Page(post.body).text


def live(thread):
    """The text of the thread's one live comment."""
    (comment,) = live_comments(thread)
    return shown(comment)


def live_comments(thread):
    return [comment for comment in thread.bot_comments if comment.body.startswith("<!-- remend:run:")]


def note_by(pull, agent):
    return next(note for note in pull.review_comments if f"{agent.title()} agent ·" in note.body)


def passes(folder):
    """Whether the sample's new test passes in a checkout."""
    done = subprocess.run([sys.executable, *sample.COMMAND.split()[1:]], cwd=folder, capture_output=True)
    assert b"Ran 1 test" in done.stderr
    return done.returncode == 0


def edit(old, new, path=RATINGS):
    return call("edit_file", path=path, old=old, new=new)


def patch(*edits, title="Revise the guard", **answers):
    """The patch agent's line. An answer is given as `feedback_1=("done", "It is renamed.")`."""
    said = [
        {"feedback": name.replace("_", "-"), "status": status, "text": text}
        for name, (status, text) in answers.items()
    ]
    return says(
        "I edit.",
        *edits,
        call("submit_patch", title=title, summary=sample.SUMMARY, notes=sample.NOTES, answers=said),
    )


def replies(text):
    return says("I answer.", call("reply", text=text))


def heard(model, agent):
    """All that the agent was shown in its latest request."""
    return next(request.text for request in reversed(model.requests) if request.agent == agent)


def calls(model):
    """How many requests each agent has made."""
    return dict(Counter(request.agent for request in model.requests))


def after(action, line):
    """A line of the script that first does something, such as pushing as a person."""

    def say(asked):
        action()
        return line

    return say


class Gate:
    """A line of the script that holds the model's reply back until the test opens it."""

    def __init__(self, line):
        self.line, self.reached, self.opened = line, threading.Event(), threading.Event()

    def __call__(self, asked):
        self.reached.set()
        self.opened.wait(60)
        return self.line

    def wait(self):
        assert self.reached.wait(60), "the agent was never asked"

    def open(self):
        self.opened.set()
