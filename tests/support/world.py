"""A running Remend, with GitHub and the model stood in for, and the sample repository."""

import threading
from collections import Counter

from agents.journal import Run
from bot.demo import sample
from bot.demo.studio import Studio
from bot.github import Patience
from bot.jobs.state import State

QUICK = Patience(backoff=0.01)


class World(Studio):
    def __init__(self, github, settings, model):
        super().__init__(github, settings, QUICK)
        self.model = model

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

    def state(self, thread):
        return State.model_validate_json(self.server.store.state(f"acme/shop#{thread.number}"))

    def run(self, thread):
        return Run.load(self.server.store.journal(self.state(thread).works[-1].run))

    def restart(self, **settings):
        self.server.stop()
        self.settings = self.settings.model_copy(update=settings)
        self.start()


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
