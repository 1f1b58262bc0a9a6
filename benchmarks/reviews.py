"""Has real commits reviewed as pull requests, by REMEND_MODEL, and keeps each review to be read.

python -m benchmarks.reviews CLONES OWNER/NAME COMMIT... --out DIR
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.merge_clones import find_clone
from bot.demo.github import StandIn
from bot.demo.harness import Harness, settings_for
from merge import git

PATIENCE_SECONDS = 6 * 3600


def review(clone: git.Repository, name: str, commit: str, cache: Path) -> str:
    """The stand-in is given the history up to the commit, so no later fix can be seen."""
    log = git.run(clone.folder, "log", "-1", "--format=%H%n%P%n%s%n%b", commit).stdout.decode(
        errors="replace"
    )
    head, parents, title, body = log.split("\n", 3)
    with (
        tempfile.TemporaryDirectory() as scratch,
        StandIn(Path(scratch, "github")) as github,
        Harness(github, settings_for(github, Path(scratch), cache_dir=cache)) as harness,
    ):
        repo = github.import_repo(name, clone.folder, parents.split()[0])
        repo.git.git("fetch", "--quiet", "--no-tags", str(clone.folder), f"{head}:refs/imported")
        repo.move("topic", head, "maintainer")
        pull = repo.open_pull("topic", title[:256], body)
        pull.comment("@remend review")
        harness.settle(PATIENCE_SECONDS)
    posts = [post.body for post in (*pull.reviews, *pull.bot_comments)]
    return "\n\n---\n\n".join(posts + [f"`{c.path}:{c.line}`\n\n{c.body}" for c in pull.review_comments])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=Path, help="a folder of clones")
    parser.add_argument("repo", metavar="OWNER/NAME")
    parser.add_argument("commits", nargs="+", metavar="COMMIT")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for commit in args.commits:
        text = review(find_clone(args.clones, args.repo), args.repo, commit, args.out / "cache")
        (args.out / f"{commit}.md").write_text(text)
        print(text.partition("\n")[0].removeprefix("### "), flush=True)


if __name__ == "__main__":
    main()
