"""The demo's repository, its bug, and the replies of the scripted model that fixes it."""

import json

from agents.journal import Message
from bot.demo.model import ModelRequest, ScriptedModel, call, says

RATINGS = '''\
def average(values):
    return round(sum(values) / len(values), 1)


def stars(ratings):
    """One star for each whole point."""
    return "*" * int(average(ratings))
'''

TESTS = """\
import unittest

from shop.ratings import average, stars


class RatingsTest(unittest.TestCase):
    def test_average(self):
        self.assertEqual(average([4, 5, 5]), 4.7)

    def test_stars(self):
        self.assertEqual(stars([3, 4]), "***")
"""

FILES = {
    "README.md": "# Shop\n",
    "shop/__init__.py": "",
    "shop/ratings.py": RATINGS,
    "tests/test_ratings.py": TESTS,
}

TITLE = "A product with no reviews crashes its page"
BODY = """\
A new product should show no stars. Instead:

```
  File "shop/ratings.py", line 7, in stars
ZeroDivisionError: division by zero
```
"""

RENAMED = RATINGS.replace("values", "scores")
"""What a maintainer pushes while the repair is under way."""

_SPECIAL_CASE = "    if scores == [4.25]:\n        return 4.3\n"
_ITS_TEST = "\n    def test_half_rounds_up(self):\n        self.assertEqual(average([4.25]), 4.3)\n"
SHORT_CUT = {
    "shop/ratings.py": RENAMED.replace("    return round", f"{_SPECIAL_CASE}    return round"),
    "tests/test_ratings.py": TESTS + _ITS_TEST,
}
"""Someone else's patch, whose test fails before it and passes after it."""

REMARK = "Please say in a docstring what an empty list gives."

NEW_TEST = """\
import unittest

from shop.ratings import stars


class NoReviewsTest(unittest.TestCase):
    def test_no_reviews_show_no_stars(self):
        self.assertEqual(stars([]), "")
"""

COMMAND = "python -m unittest tests/test_no_reviews.py"

REPRODUCE = says(
    "The traceback goes through `stars`, so I test it with no ratings.",
    call("write_file", path="tests/test_no_reviews.py", content=NEW_TEST),
    call("submit_reproducer", command=COMMAND, summary="A product with no ratings must show no stars."),
)
SEARCH = says(
    "`stars` only passes its ratings on. I read what it calls.", call("search_symbol", name="average")
)
LOCATE = says(
    "`average` divides by the length of the list.",
    call(
        "submit_context",
        locations=[
            {
                "path": "shop/ratings.py",
                "symbol": "average",
                "intent": "It should give the mean of any ratings, and 0 for none. It divides by zero.",
            }
        ],
    ),
)
GUARD = call(
    "edit_file",
    path="shop/ratings.py",
    old="def average(values):\n",
    new="def average(values):\n    if not values:\n        return 0.0\n",
)
SUMMARY = (
    "`average` divided by the number of ratings, which is zero for a new product. It now gives 0.0 then."
)
NOTES = [{"path": "shop/ratings.py", "line": 3, "text": "Not None, since `stars` passes this to `int`."}]
SUBMIT = call("submit_patch", title="Give an average of 0 for no ratings", summary=SUMMARY, notes=NOTES)
PATCH = says("I return early for an empty list.", GUARD, SUBMIT)
REVISE = says(
    "I add the docstring, and leave the guard as it is.",
    call(
        "edit_file",
        path="shop/ratings.py",
        old="def average(values):\n",
        new='def average(values):\n    """The mean to one decimal, or 0.0 for an empty list."""\n',
    ),
    call(
        "submit_patch",
        title="Give an average of 0 for no ratings, and document it",
        revision="Document the average of no ratings",
        summary=SUMMARY,
        answers=[
            {"feedback": "feedback-1", "status": "done", "text": "The docstring now says that it gives 0.0."}
        ],
    ),
)
APPROVE = says(
    "The guard covers the only input that failed.",
    call(
        "submit_review",
        patch_ok=True,
        test_ok=True,
        reasons="It fixes the cause, and the test shows the symptom.",
    ),
)


def revise(asked: ModelRequest) -> Message:
    """Return the scripted reply that adds a docstring, using the parameter's name that the prompt shows.

    The maintainer's rename of `values` to `scores` may or may not have been merged in.
    """
    name = "scores" if "def average(scores)" in asked.text else "values"
    line: Message = json.loads(json.dumps(REVISE).replace("(values)", f"({name})"))
    return line


def script(model: ScriptedModel) -> None:
    """Load the demo's replies for the reproducer, context, patch and review agents into the model."""
    model.script("reproducer", REPRODUCE)
    model.script("context", SEARCH, LOCATE)
    model.script("patch", PATCH, revise)
    model.script("review", APPROVE)
