import json

import pytest

from benchmarks.reviews import draw, main
from bot.demo import sample
from bot.demo.model import call, says
from tests.support.repos import make_repository

PATCH = """\
--- a/shop/ratings.py
+++ b/shop/ratings.py
@@ -1,3 +1,5 @@
 def average(values):
+    if values == []:
+        return 0.0
     return round(sum(values) / len(values), 1)
\x20
"""


def test_the_draw_is_balanced_and_repeatable():
    rows = [{"id": number, "resolved": number % 3 == 0} for number in range(60)]
    drawn = draw(rows, 12, seed=1)
    labels = [row["resolved"] for row in drawn]
    assert (len(labels), sum(labels)) == (24, 12) and labels != sorted(labels)
    assert drawn == draw(rows, 12, seed=1) != draw(rows, 12, seed=2)


@pytest.mark.slow
def test_patches_are_reviewed_blind_and_only_once(tmp_path, model, monkeypatch):
    _, base = make_repository(tmp_path / "clones/shop", sample.FILES)
    row = {"instance_id": "shop-1", "repo": "acme/shop", "base_commit": base, "patch": PATCH}
    row |= {"problem_statement": sample.TITLE, "test_patch": "the answer"}
    (tmp_path / "patches").write_text(
        "\n".join(json.dumps(row | {"resolved": each}) for each in (True, False))
    )
    monkeypatch.setenv("REMEND_MODEL", "openai/scripted")
    monkeypatch.setenv("REMEND_MODEL_BASE_URL", model.url)
    monkeypatch.setenv("REMEND_MODEL_API_KEY", "none")
    write = call("write_file", path="tests/test_tuple.py", content=sample.NEW_TEST.replace("[]", "()"))
    bug = {"path": "shop/ratings.py", "text": "A tuple.", "command": "python -m unittest tests/test_tuple.py"}
    reject = call("submit_review", patch_ok=False, test_ok=True, reasons="Tried.", concerns=[bug])
    model.script("review", says("", write, reject), sample.APPROVE)
    out = tmp_path / "out"
    arguments = [str(tmp_path / "clones"), f"--patches={tmp_path / 'patches'}", "--each=1", f"--out={out}"]

    main([*arguments, "--limit=1"])
    (finding,) = json.loads((out / "01-shop-1/findings.json").read_text())["findings"]
    assert finding["test_fails"] and "stars(())" in finding["test"]
    assert not (out / "summary.tsv").exists()
    main(arguments)
    assert len(model.requests) == 2 and all("the answer" not in each.text for each in model.requests)
    assert [line.split("\t")[3] for line in (out / "summary.tsv").read_text().splitlines()[1:]] == ["1", "0"]
