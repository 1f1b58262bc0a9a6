"""Journals written by hand, for the code that shows runs."""

import json
from collections import Counter

from agents.code.places import Hint
from agents.evidence.record import CheckResult, CommandResult, Evidence, Regression
from agents.journal import (
    Ending,
    EvidenceEntry,
    Feedback,
    Hints,
    ModelToolCall,
    Patch,
    Round,
    Run,
    Step,
    StepResults,
    Task,
    Usage,
)
from agents.workspace.repository import REGULAR, File
from bot.monitoring.run_summaries import GitHubDelivery, run_row

BASELINE = "5d41402abc4b2a76b9719d911017c592aaaa0000"
COMMAND = "pytest tests/test_stats.py::test_median_of_even_list"
DIFF = """\
diff --git a/stats.py b/stats.py
--- a/stats.py
+++ b/stats.py
@@ -10,4 +10,6 @@ def median(values):
     ordered = sorted(values)
     middle = len(ordered) // 2
-    return ordered[middle]
+    if len(ordered) % 2:
+        return ordered[middle]
+    return (ordered[middle - 1] + ordered[middle]) / 2
\x20
diff --git a/tests/test_stats.py b/tests/test_stats.py
new file mode 100644
--- /dev/null
+++ b/tests/test_stats.py
@@ -0,0 +1,2 @@
+def test_median_of_even_list():
+    assert median([1, 2, 3, 4]) == 2.5
"""


class Story:
    """Builds a run step by step. With `words`, every text from a person, model or program is that."""

    def __init__(self, words=None, **task):
        self.say = lambda usual: usual if words is None else f"x {words}" if not words.strip() else words
        task = {"run": "4f2a9c01b7de", "source": "acme/stats#12", "private": False, **task}
        self.run = Run(
            Task(
                text=self.say("median() is wrong for even lists\n\nIt gives 3 for 1, 2, 3, 4."),
                baseline=BASELINE,
                **task,
            )
        )
        self.counts, self.rounds, self.at = Counter(), 0, None

    def round(self, agent, start=None, cause="task", feedback=()):
        self.rounds, self.at = self.rounds + 1, start
        self.run.add(
            Round(number=self.rounds, cause=cause, agent=agent, start=start, feedback=list(feedback))
        )
        return self

    def step(self, agent, thought="", *calls, submit=None, changes=None, answer=None, **fields):
        self.counts[agent] += 1
        name = f"{agent}-{self.counts[agent]}"
        calls = [*calls, (f"submit_{agent}", submit, "Accepted.")] if submit else calls
        calls = [
            ModelToolCall(id="1", name=tool, arguments=json.dumps(given), result=self.say(result))
            for tool, given, result in calls
        ]
        usage = Usage(calls=1, input_tokens=4200, output_tokens=180, cost_usd=0.015, seconds=6)
        fields = {"baseline": BASELINE, "usage": usage, "reply": {"content": self.say(thought)}, **fields}
        self.run.add(Step(id=name, agent=agent, parent=self.at, round=self.rounds, calls=calls, **fields))
        self.run.add(
            StepResults(
                step=name, parent=self.at, calls=calls, submission=submit, changes=changes, answer=answer
            )
        )
        self.at = name
        return self

    def locate(self):
        say = self.say
        hint = Hint(path=say("stats.py"), line=8, symbol=say("median"), reasons=[say("named in the issue")])
        self.run.add(Hints(hints=[hint]))
        self.round("reproducer")
        write = ("write_file", {"path": say("tests/test_stats.py")}, "Wrote tests/test_stats.py.")
        self.step(
            "reproducer",
            "The issue gives an example, so I will assert it.",
            write,
            ("run", {"command": say(COMMAND)}, "F\n1 failed in 0.02s"),
        )
        test = {"tests/test_stats.py": File(mode=REGULAR, content=b"")}
        self.step(
            "reproducer",
            submit={"command": say(COMMAND), "summary": say("The median of 1, 2, 3, 4 must be 2.5.")},
            changes=test,
        )
        self.step(
            "context",
            "Looking for the definition.",
            ("search_symbol", {"name": say("median")}, "stats.py:8 def median(values)\n  ...\n  ..."),
        )
        intent = say("Returns the middle value. For an even count it should average the two middle ones.")
        return self.step(
            "context", submit={"locations": [{"path": "stats.py", "symbol": say("median"), "intent": intent}]}
        )

    def patch(self, candidate=1, faults=(), **submitted):
        say = self.say
        edit = (
            "edit_file",
            {
                "path": say("stats.py"),
                "old": "return ordered[middle]",
                "new": "if len(ordered) % 2:\n    return ordered[middle]",
            },
            "Edited stats.py.",
        )
        self.step("patch", "An even list has **two** middle values.", edit, candidate=candidate)
        self.change = {
            "title": say("Average the middle pair in median()"),
            "summary": say(
                "`median` always took the upper middle value. For an even count it now averages the pair."
            ),
            **submitted,
        }
        self.step("patch", submit=self.change, candidate=candidate)
        return self.prove(faults)

    def prove(self, faults=(), **fields):
        say = self.say
        evidence = {
            "command": say(COMMAND),
            "before": CommandResult(
                command=say(COMMAND), exit_code=1, output=say("E   assert 3 == 2.5\n1 failed in 0.02s")
            ),
            "after": CommandResult(command=say(COMMAND), exit_code=0, output=say("1 passed in 0.01s")),
            "tests": [say(COMMAND.split()[1])],
            "regression": Regression(commands=[say("pytest")], passed=42),
            "checks": [CheckResult(command=say("ruff check"), status="passed")],
            "faults": [say(fault) for fault in faults],
            "reproduced": True,
        }
        self.run.add(
            EvidenceEntry(
                step=self.at, evidence=Evidence(baseline=BASELINE, tree="b" * 40, **evidence | fields)
            )
        )
        return self

    def review(self, ok=True, candidate=1, concerns=()):
        reasons = self.say("The patch matches the intent, and the test pins the even case.")
        verdict = {"patch_ok": ok, "test_ok": True, "reasons": reasons, "concerns": list(concerns)}
        return self.step("review", submit=verdict, candidate=candidate)

    def end(
        self,
        outcome="verified",
        cause="The new test proves the fix, and nothing else broke.",
        diff=DIFF,
        **fields,
    ):
        if outcome in ("verified", "checked", "unverified"):
            title, summary = self.change["title"], self.change["summary"]
            fields["patch"] = Patch(
                baseline=BASELINE, tree="b7e23ec" * 5, title=title, summary=summary, diff=diff
            )
        fields = {"next_step": self.say("Review the patch."), "step": self.at, "agent": "patch", **fields}
        self.run.add(Ending(outcome=outcome, cause=self.say(cause), **fields))
        return self

    def feedback(self, text, **fields):
        name = f"feedback-{len(self.run.feedback) + 1}"
        self.run.add(
            Feedback(id=name, text=self.say(text), **{"author": "maintainer", "target": "patch", **fields})
        )
        return self

    def save(self, store, **github):
        """Store what is new of the run, with what its thread knows of it on GitHub."""
        run = self.run
        name, _, number = run.task.source.partition("#")
        known = {"repository_url": f"https://github.com/{name}", "state": "working" if run.busy else "idle"}
        on_github = GitHubDelivery(repository=name, number=number, **known | github) if number else None
        fresh = [entry.model_dump_json() for entry in run.entries[len(store.journal(run.id)) :]]
        with store.hold(f"local:{run.id}") as lease:
            lease.commit(append={run.id: fresh}, rows=[run_row(run, on_github)])
        return self


def verified(words=None, **task):
    return Story(words, **task).locate().patch().review().end()


def eventful(words=None):
    """Self-Fix, two candidates, a person's feedback, and a rebase with a conflict."""
    story = Story(
        words, notes=[words or "The issue's screenshot was not read: this model cannot see."]
    ).locate()
    say = story.say
    story.patch().review(ok=False)
    story.step(
        "self-fix", submit={"agent": say("patch"), "feedback": say("The odd case changed too. Keep it.")}
    )
    story.round("patch", "context-2", "self-fix").patch().review().end()
    story.feedback("Do not use floats.", target="patch", path=say("stats.py"), line=12)
    story.round("patch", "context-2", "feedback", ["feedback-1"]).patch(faults=["It breaks test_odd."])
    story.at = "context-2"
    story.patch(
        2, answers=[{"feedback": "feedback-1", "status": "done", "text": say("It divides as Fractions.")}]
    )
    story.review(
        candidate=2, concerns=[{"path": say("stats.py"), "line": 14, "text": say("Strings now raise.")}]
    )
    story.end(diff=DIFF.replace(") / 2", ") / Fraction(2)"))
    merge = {
        "methods": {say("stats.py"): "conflict", "cli.py": "rename"},
        "conflicts": {say("stats.py"): say("both changed median")},
    }
    story.round("patch", story.at, "rebase").step("rebase", merge=merge, reply=None, usage=Usage())
    reasons = [{"path": say("stats.py"), "text": f"Why: {say('it is exact.')}"}]
    return story.patch(2, notes=reasons).review(candidate=2).end()
