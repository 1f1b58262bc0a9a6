"""What happens in the demo, and how its posts are shown in a terminal."""

import html
import re
import threading

from rich.console import Console
from rich.markdown import Markdown
from rich.panel import Panel
from rich.text import Text

from bot.demo import sample
from bot.demo.github import FakePull, FakeRepo
from bot.demo.harness import Harness

TIMEOUT_SECONDS = 3600


class PostPrinter:
    """Prints the demo's GitHub posts in a terminal, in panels or as `raw` Markdown."""

    def __init__(self, raw: bool) -> None:
        self._raw = raw
        self._console = Console(width=min(Console().width, 100), highlight=False, markup=False)

    def heading(self, title: str) -> None:
        """Print the heading of a stage of the demo."""
        self._console.print(f"\n## {title}" if self._raw else f"\n{title}", style="bold", soft_wrap=True)

    def post(self, heading: str, body: str) -> None:
        """Print a Markdown post under a heading, in a panel unless the output is raw."""
        if self._raw:
            print(f"\n### {heading}\n\n{body}")
        else:
            self._console.print(Panel(Markdown(_unfolded(body)), title=Text(heading), title_align="left"))

    def diff(self, pull: FakePull) -> None:
        """Print a pull request's diff as a post."""
        self.post(f"files changed in #{pull.number}", f"````diff\n{pull.diff()}````")


def tell(harness: Harness, show: PostPrinter) -> bool:
    """Run the demo and print each stage: a fix, a revision and a verification.

    Returns False, and stops early, if Remend opened no pull request.
    """
    shop = harness.github.create_repo("acme/shop", sample.FILES)
    show.heading("1. A maintainer mentions Remend on an issue.")
    issue = shop.open_issue(sample.TITLE, sample.BODY)
    show.post(f"issue #{issue.number}: {sample.TITLE}", sample.BODY)
    show.post("maintainer", "@remend fix this")
    renamed = _rename_once_work_begins(harness, shop)
    issue.comment("@remend fix this")
    harness.settle(TIMEOUT_SECONDS)
    if renamed.is_set():
        show.heading(
            "2. While it works, main moves: `values` is renamed to `scores`. Git would conflict there."
        )
    for comment in issue.bot_comments:
        show.post(f"remend[bot] on #{issue.number}", comment.body)
    if not shop.pulls:
        return False
    pull = shop.pulls[0]
    show.heading("3. The pull request has the new name, and its evidence is for the merged code.")
    show.diff(pull)
    _reply(harness, show, pull)
    _verify(harness, show, shop)
    return True


def _rename_once_work_begins(harness: Harness, shop: FakeRepo) -> threading.Event:
    """Arrange to push a rename to main at Remend's first comment. Returns an event that is then set.

    That comment is posted after the baseline commit is chosen, and before any pull request.
    """
    renamed = threading.Event()

    def rename(request: str) -> None:
        """On the first request that posts a comment, set the event and push the rename to main."""
        if request.endswith("/comments") and not renamed.is_set():
            renamed.set()
            shop.push("main", {"shop/ratings.py": sample.RENAMED}, "Rename values to scores")

    harness.github.faults.after_write = rename
    return renamed


def _reply(harness: Harness, show: PostPrinter, pull: FakePull) -> None:
    """Run the demo stage where a maintainer replies to the patch agent, and print the revised patch."""
    show.heading("4. A reply to the patch agent replays it. The agents before it are not asked again.")
    note = next((c for c in pull.review_comments if re.search(r"/patch-\d+ -->", c.body)), None)
    if note:
        show.post(f"remend[bot] on {note.path}:{note.line}", note.body)
        note.reply(sample.REMARK)
    else:
        pull.comment(f"@remend patch: {sample.REMARK}")
    show.post("maintainer", sample.REMARK)
    harness.settle(TIMEOUT_SECONDS)
    show.post("remend[bot]", (note.replies if note else pull.bot_comments)[-1].body)
    show.diff(pull)


def _verify(harness: Harness, show: PostPrinter, shop: FakeRepo) -> None:
    """Run the demo stage where `@remend verify` checks a patch that special-cases its test's input."""
    show.heading("5. Someone else's patch passes its new test. `verify` needs no model to see the short cut.")
    shop.push("rounding", sample.SHORT_CUT, "Round halves up")
    pull = shop.open_pull("rounding", "Round halves up")
    show.diff(pull)
    show.post("maintainer", "@remend verify")
    pull.comment("@remend verify")
    harness.settle(TIMEOUT_SECONDS)
    show.post(f"remend[bot] on #{pull.number}", pull.bot_comments[-1].body)


def _unfolded(body: str) -> str:
    """Convert a comment's HTML to Markdown for a terminal, with collapsible sections shown open."""
    body = re.sub(r"<!--.*?-->|</?details[^>]*>|</?sub>", "", body)
    body = re.sub(r"</?code>", "`", re.sub(r"</?b>", "**", body))
    return re.sub(r"<summary>(.*?)</summary>", lambda found: f"▾ {html.unescape(found[1])}", body)
