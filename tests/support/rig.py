"""The pipeline on the sample repository, with a real sandbox and a journal kept as JSON text."""

import threading
from contextlib import contextmanager

from agents import pipeline
from agents.journal import Journal, Run, Task
from agents.text.redaction import Redactor
from bot.config.assembly import Services
from bot.config.remend_yml import Config
from bot.config.settings import Settings
from bot.demo import sample
from bot.demo.model import call, says
from tests.support.repos import make_repository

KEY = "sk-the-model-key"


class Crash(BaseException):
    """The process dies here."""


class Rig:
    def __init__(self, folder, model, /, files=None, config=None, task=None, **settings):
        self.model, self.config = model, Config.model_validate(config or {})
        self.repository, self.baseline = make_repository(folder / "git", sample.FILES | (files or {}))
        scripted = {"model": "openai/scripted", "model_base_url": model.url, "model_api_key": KEY}
        self.services = Services(Settings(data_dir=folder / "data", **scripted | settings), Redactor([KEY]))
        fields = {"text": f"{sample.TITLE}\n\n{sample.BODY}", "baseline": self.baseline} | (task or {})
        self.records = [Task(**fields).model_dump_json()]
        self.cancel = threading.Event()
        self.incoming = []
        self.crash_at = None

    @property
    def run(self):
        """Always read back from the stored text, as after a restart."""
        return Run.load(self.records)

    @property
    def journal(self):
        return Journal(self.run, self._store)

    def _store(self, entries):
        if self.crash_at and self.crash_at(entries):
            raise Crash
        self.records += [entry.model_dump_json() for entry in entries]

    @contextmanager
    def run_context(self):
        journal = self.journal

        def listen():
            while self.incoming:
                journal.write(pipeline.feedback(journal.run, "maintainer", *self.incoming.pop(0)))

        with self.services.run_context(
            journal, self.repository, "shop", self.config, self.cancel, listen
        ) as ctx:
            yield ctx

    def work(self):
        with self.run_context() as ctx:
            while ctx.run.busy:
                pipeline.advance(ctx)
        return self.run.ending

    def tell(self, text, target=None, **place):
        self.journal.write(pipeline.feedback(self.run, "maintainer", text, target, **place))

    def replay(self, text, target=None, **place):
        """Counts requests afresh."""
        self.model.requests.clear()
        self.tell(text, target, **place)
        return self.work()

    def read(self, path):
        return self.repository.read(self.run.result.patch.tree, path).content.decode()

    @property
    def live(self):
        return [step.id for step in self.run.live]


def edit(old, new, path="shop/ratings.py"):
    return call("edit_file", path=path, old=old, new=new)


def patch(*calls):
    return says("A patch.", *calls, sample.SUBMIT)


def guard(value):
    return edit(
        "def average(values):\n", f"def average(values):\n    if not values:\n        return {value}\n"
    )


def blame(agent, feedback="Try again.", **more):
    return says("I see why.", call("submit_diagnosis", agent=agent, feedback=feedback, **more))


def reject(reasons):
    return says("No.", call("submit_review", patch_ok=False, test_ok=True, reasons=reasons))


def choose(number):
    return says("That one.", call("submit_choice", candidate=number, reason="It is plainer."))


def reply(text):
    return says("", call("reply", text=text))


def solo_fix(*calls, tests=()):
    test = call("write_file", path="tests/test_no_reviews.py", content=sample.NEW_TEST)
    done = {
        "command": sample.COMMAND,
        "test_paths": ["tests/test_no_reviews.py", *tests],
        "title": "Fix",
        "summary": "Fixed.",
    }
    return says("All at once.", test, *calls, call("submit_fix", **done))
