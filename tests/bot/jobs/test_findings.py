"""`fix findings`, from the list to the pull request."""

import re

import pytest

from bot.demo import sample
from bot.demo.github import JobResult
from bot.demo.model import call, says
from tests.support import ci
from tests.support.ci import said
from tests.support.waiting import eventually
from tests.support.world import Gate

FILES = {
    "ruff.toml": 'lint.select = ["F"]\n',
    "shop/prices.py": "import json\n\nTAX = 20\n",
    "shop/ratings.py": f"import os\n{sample.RATINGS}",
    "shop/stock.py": "def count():\n    unused = 1\n    return 0\n",
}


@pytest.mark.slow
def test_a_batch_of_findings_is_ticked_off_and_becomes_one_verified_pull_request(world, model):
    repo = world.shop(FILES)
    issue = repo.open_issue("Tidy up", "@remend fix findings")
    world.settle()
    (listing,) = said(issue)
    assert "3 findings in 3 files" in listing
    ids = re.findall(r"^- `(\w{6})`", listing, re.MULTILINE)
    issue.comment("@remend fix findings E999")
    world.settle()
    assert "No finding has the id, rule or path" in said(issue)[1]
    assert not model.requests

    gate = Gate(ci.edit("import os\n", "", title="Remove unused imports"))
    model.script(
        "patch", says("First.", call("edit_file", path="shop/prices.py", old="import json\n\n", new="")), gate
    )
    issue.comment(f"@remend fix findings {ids[0]} shop/ratings.py")
    gate.wait()
    halfway = rf"\[x\] `{ids[0]}`.*\n- \[ \] \*\*In progress:\*\* `{ids[1]}`"
    eventually(lambda: re.search(halfway, said(issue)[-1]))
    gate.open()
    world.settle()

    (pull,) = repo.pulls
    assert world.run(issue).outcome == "verified"
    assert [file["filename"] for file in pull.files()] == ["shop/prices.py", "shop/ratings.py"]
    assert re.findall(r"\[x\] `(\w+)`", said(issue)[2]) == ids[:2]
    assert not pull.draft


@pytest.mark.slow
def test_alerts_and_annotations_come_first_and_an_analyser_that_is_not_here_proves_nothing(world, model):
    repo = world.shop(FILES)
    repo.ci.alert("py/unused-import", "shop/ratings.py", 1, "Import of 'os' is not used.")
    repo.ci.alert("py/gone", "shop/gone.py", 1, "It was deleted.")
    warning = JobResult("success", annotations=[("shop/stock.py", 2, "F841 `unused` is never used")])
    repo.ci.workflow("main", {"lint (3.11)": warning, "lint (3.12)": warning})
    issue = repo.open_issue("Tidy up", "@remend fix findings")
    world.settle()
    assert "2 findings in 2 files" in said(issue)[0]

    model.script("patch", ci.edit("import os\n", ""))
    issue.comment("@remend fix findings unused-import")
    world.settle()
    assert world.run(issue).outcome == "unverified"
    assert "CodeQL cannot be run here" in said(issue)[1]
    assert repo.pulls[0].draft


@pytest.mark.slow
def test_on_a_pull_request_a_suppression_is_refused_and_the_fix_is_committed(world, model):
    repo = world.shop({"ruff.toml": FILES["ruff.toml"]})
    repo.push("prices", {"shop/prices.py": FILES["shop/prices.py"]})
    pull = repo.open_pull("prices")
    model.script("self-fix", ci.BLAME)
    model.script(
        "patch",
        ci.edit("import json\n", "import json  # noqa\n", "shop/prices.py"),
        ci.edit("import json  # noqa\n\n", "", "shop/prices.py"),
    )
    pull.comment("@remend fix findings all")
    world.settle()
    assert "suppression" in next(asked.text for asked in model.requests if asked.agent == "self-fix")
    assert pull.read("shop/prices.py") == "TAX = 20\n"


def test_an_analyser_that_writes_broken_sarif_is_named(world, model):
    repo = world.shop(config="""analyser: echo '{"runs":['""")
    issue = repo.open_issue("Tidy up", "@remend fix findings all")
    world.settle()
    assert "wrote no valid SARIF" in said(issue)[0]
    assert not model.requests


@pytest.mark.slow
def test_a_review_is_replayed_after_findings_were_fixed_on_remends_own_pull_request(world, model):
    _, _, pull = world.repaired(files={name: FILES[name] for name in ("ruff.toml", "shop/prices.py")})
    model.script("patch", ci.edit("import json\n\n", "", "shop/prices.py"), sample.REVISE)
    world.say(pull, "@remend fix findings all")
    pull.review(sample.REMARK)
    world.settle()

    assert pull.read("shop/prices.py") == "TAX = 20\n"
    assert "for an empty list" in pull.read("shop/ratings.py")
