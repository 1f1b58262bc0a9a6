import json

import pytest

from agents.errors import InputError
from benchmarks.evaluate.__main__ import main
from bot.demo import sample
from bot.demo.model import call, says
from tests.support.repos import add_commit, make_repository

UPSTREAM_TEST = sample.NEW_TEST.replace('stars([]), ""', "average([]), None").replace(
    "import stars", "import average"
)
UPSTREAM_FIX = sample.RATINGS.replace("(values):\n", "(values):\n    if not values:\n        return None\n")


@pytest.fixture
def arguments(tmp_path, model, monkeypatch):
    """One SWE-bench instance, whose upstream fix differs from the scripted one."""
    repository, base = make_repository(tmp_path / "clones/acme+shop", sample.FILES)
    tested = add_commit(repository, base, {"tests/test_upstream.py": UPSTREAM_TEST})
    fixed = add_commit(repository, tested, {"shop/ratings.py": UPSTREAM_FIX}, "The upstream fix")
    repository.git("tag", "2.0", fixed)
    instance = {
        "instance_id": "acme__shop-1",
        "repo": "acme/shop",
        "base_commit": base,
        "problem_statement": f"{sample.TITLE}\r\n{sample.BODY}",
        "patch": repository.diff(tested, fixed).decode(),
        "test_patch": repository.diff(base, tested).decode(),
        "FAIL_TO_PASS": '["tests/test_upstream.py::NoReviewsTest::test_no_reviews_show_no_stars"]',
    }
    (tmp_path / "tasks.jsonl").write_text(json.dumps(instance), encoding="utf-8-sig")
    for name, value in {
        "MODEL": "openai/scripted",
        "MODEL_BASE_URL": model.url,
        "MODEL_API_KEY": "none",
    }.items():
        monkeypatch.setenv(f"REMEND_{name}", value)
    monkeypatch.setattr("benchmarks.evaluate.__main__.configure_logging", lambda *_: None)
    return [str(tmp_path / name) for name in ("tasks.jsonl", "clones", "out")]


@pytest.mark.slow
def test_a_verified_patch_that_upstream_rejects_is_reported_and_not_run_twice(
    arguments, model, tmp_path, capsys
):
    look = call("run", command="git log --all --oneline; git tag; ls tests")
    model.script("reproducer", says("", look), sample.REPRODUCE)
    main(arguments)
    seen = model.requests[1].body["messages"][-1]["content"]
    assert "test_ratings.py" in seen
    assert "upstream" not in seen
    assert "2.0" not in seen
    prediction = json.loads((tmp_path / "out/predictions.jsonl").read_text())
    assert prediction.keys() == {"instance_id", "model_name_or_path", "model_patch"}
    assert "+        return 0.0" in prediction["model_patch"]

    model.requests.clear()
    main(arguments)
    assert not model.requests
    assert (
        capsys.readouterr().out.count("1 of 1 verified. Of those, the upstream test passes on 0, fails on 1")
        == 2
    )


@pytest.mark.slow
@pytest.mark.parametrize("breaks_an_old_test", [False, True])
def test_a_prediction_must_pass_every_test_in_the_upstream_files(arguments, tmp_path, breaks_an_old_test):
    old_test = (
        "\n\nclass OldTest(unittest.TestCase):\n    def test_one(self):\n        assert average([2]) == 2\n"
    )
    repository, base = make_repository(tmp_path / "other/acme+shop", sample.FILES)
    tested = add_commit(repository, base, {"tests/test_upstream.py": UPSTREAM_TEST + old_test})
    fixed = add_commit(repository, tested, {"shop/ratings.py": UPSTREAM_FIX})
    code = UPSTREAM_FIX.replace("if not values", "if True") if breaks_an_old_test else UPSTREAM_FIX
    patched = add_commit(repository, base, {"shop/ratings.py": code})
    instance = json.loads((tmp_path / "tasks.jsonl").read_bytes()) | {
        "base_commit": base,
        "patch": repository.diff(tested, fixed).decode(),
        "test_patch": repository.diff(base, tested).decode(),
        "model_patch": repository.diff(base, patched).decode(),
    }
    tasks, _, out = arguments
    (tmp_path / "tasks.jsonl").write_text(json.dumps(instance))

    main([tasks, str(tmp_path / "other"), out, "--predictions", tasks])

    grade = json.loads((tmp_path / "out/grades.jsonl").read_text())
    assert grade["upstream_passes"] is not breaks_an_old_test
    failures = [test.rpartition("::")[2] for test in grade["upstream_failures"]]
    assert failures == (["test_one"] if breaks_an_old_test else [])


def test_a_task_that_lacks_a_field_is_named(arguments, tmp_path):
    (tmp_path / "tasks.jsonl").write_text('{"instance_id": "a"}')
    with pytest.raises(InputError, match="has no 'repo'"):
        main(arguments)
