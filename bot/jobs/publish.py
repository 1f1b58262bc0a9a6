"""Publishes a patch, as a push to its branch or as suggestions. Both are safe to repeat after a crash."""

from contextlib import suppress
from dataclasses import dataclass, replace

from agents.errors import InputError
from agents.journal import Ending, Entry, Patch, Round, Run
from agents.pipeline.host_operations import same_code
from agents.workspace.repository import Repository
from bot import render
from bot.config.remend_yml import Config
from bot.github import Clone, Identity
from bot.github.errors import LostRace, NoAccess, PushRefused, RuleRefused, WorkflowRefused
from bot.github.models import Pull
from bot.jobs import moved_code
from bot.jobs.comments import Comments
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import Fate, Revision, decide_fate

MAX_CARRIES = 3
MAX_LOOK_BACK = 20
WORKFLOWS = ".github/workflows/"


@dataclass
class BranchMoved(Exception):
    """The code has moved. These entries carry the patch over, and it then needs new evidence."""

    entries: list[Entry]


def revision_of(ending: Ending, commit: str | None = None) -> Revision:
    """Return the Revision for an ending's patch: its step, whether it is proven, and its commit."""
    return Revision(step=ending.step, proven=ending.outcome != "unverified", commit=commit)


def fate_of(record: RunRecord, run: Run, ending: Ending, may_push: bool = True) -> Fate:
    """Decide whether an ending's patch is pushed, suggested, proposed, held or refused."""
    assert ending.patch
    evidence, ci = run.evidence_at(ending.step), record.ci
    situation = record.situation(
        same_code(run, ending.step),
        rebasing=bool(record.destination.rebasing),
        proven=revision_of(ending).proven,
        faulty=bool(evidence and evidence.faults),
        failed_in_ci=bool(record.automatic and ci and ending.patch.tree in ci.failed_trees),
        propose_mode=record.config.mode == "propose",
        suggest_mode=bool(ci and ci.suggest),
    )
    return decide_fate(replace(situation, suggestions_only=not may_push))


def branch_name(clone: Clone, name: str) -> str:
    """Return `name`, with dashes for its slashes if an existing branch has one of its path prefixes.

    Git cannot have both `remend` and `remend/12`, so beside the first it is `remend-12`.
    """
    folders = [name[:at] for at, character in enumerate(name) if character == "/"]
    return name.replace("/", "-") if any(map(clone.tip, folders)) else name


def commit_as(
    bot: Identity, repository: Repository, config: Config, tree: str, parents: list[str], message: str
) -> str:
    """Create a local commit by the App, signed off if the configuration asks, and return its id."""
    trailer = f"Signed-off-by: {bot.login} <{bot.email}>\n" if config.sign_off else ""
    gap = "\n" if trailer and "\nCo-authored-by: " not in message else ""
    return repository.commit(tree, parents, message + gap + trailer, bot.login, bot.email)


class Publisher:
    """Publishes the patch of one ending, and records the result in the run's record."""

    def __init__(self, clone: Clone, comments: Comments, record: RunRecord, run: Run, ending: Ending) -> None:
        """Prepare to publish the ending's patch, fetching the run's pull request if it has one."""
        assert ending.patch
        self.clone, self.repository = clone, clone.repository
        self.comments, self.bot = comments, comments.github.bot
        self.record, self.destination = record, record.destination
        self.run, self.ending, self.patch = run, ending, ending.patch
        self.pull = comments.github.pulls.get(record.pull) if record.pull else None

    def publish(self) -> Pull | None:
        """Push, suggest or hold the patch, and record its fate. Returns the existing pull request.

        That is None if there is none yet. Raises BranchMoved if the patch must be merged first, InputError if
        the pull request is closed, and PushRefused if GitHub refuses the push.
        """
        record, pull = self.record, self.pull
        if pull and pull.state != "open":
            raise InputError("the pull request is closed")
        if (fate := fate_of(record, self.run, self.ending)) in (Fate.PROPOSE, Fate.HOLD):
            record.set_fate(fate)
            return pull
        if pull:
            self.destination.base = pull.base.ref
        elif not record.pushed:
            name = f"{record.config.branch_prefix}{record.comment.number or 'ci'}-{self.run.id[:6]}"
            self.destination.branch = branch_name(self.clone, name)
        moved_code.restore_tree(self.clone, self.run, self.ending)
        try:
            self._push_or_suggest(fate)
        except NoAccess as refusal:
            if not pull or self.destination.rebasing:  # Suggestions cannot express a rebase.
                raise
            self._suggest(fate_of(record, self.run, self.ending, may_push=False), render.as_sentence(refusal))
        return pull

    def _push_or_suggest(self, fate: Fate) -> None:
        """Push the patch, retrying after a lost race, or post it as suggestions. Records its fate.

        If the branch has the patch already, at most its commit title is updated. A push is recorded in the
        destination, and clears the rebase, conflict and CI status. Raises BranchMoved if a merge must come
        first.
        """
        before = self.destination.head
        for tries_left in reversed(range(MAX_CARRIES)):
            if self._catch_up():
                self._reword()
                break
            if fate == Fate.SUGGEST:
                return self._suggest(fate)
            try:
                self.destination.head = self._commit()
                break
            except LostRace:
                if not tries_left:
                    raise
        if self.pull and self.destination.head != before:
            self.destination.pushes[before] = self.destination.head
        if self.destination.rebasing:
            self.destination.conflict = None
        self.destination.rebasing, self.record.comment.ci, self.record.comment.ci_state = None, "", None
        return self.record.set_fate(Fate.PUSH, pushed=revision_of(self.ending, self.destination.head))

    def _catch_up(self) -> bool:
        """Fetch the branch and record any new head. Returns whether it has the patch already.

        A branch that does not exist yet follows its base. Raises BranchMoved, with the merged patch, if there
        are new commits, and LostRace if that keeps happening.
        """
        clone, record, destination = self.clone, self.record, self.destination
        tip = clone.fetch_latest(self.pull) if self.pull else clone.tip(destination.branch)
        if tip and (pushed := self._find_pushed(tip)):
            destination.head = pushed
            return True
        fresh = self.ending.at > record.reported_at
        entries = self.run.request(self.ending) if fresh else []
        carries = sum(isinstance(entry, Round) and entry.resumes for entry in entries)
        if tip:
            moved_code.record_new_head(clone, record, tip)
        elif carries < MAX_CARRIES:  # A pull request from a slightly older commit is better than none.
            moved_code.record_new_head(clone, record, clone.fetch_branch(destination.base), on_base=True)
        if not moved_code.unmerged(destination, self.run, self.ending):
            return False
        if carries >= MAX_CARRIES:
            raise LostRace(destination.branch)
        raise BranchMoved(moved_code.carry_over(clone, destination, self.run, self.ending, resumes=fresh))

    def _find_pushed(self, tip: str) -> str | None:
        """Return the recent commit up to `tip` whose tree is the patch's, or None.

        An earlier attempt may have pushed it, and a person may have built on it. During a rebase, it counts
        only if it descends from the new base.
        """
        repository, onto = self.repository, self.destination.rebasing
        seen = self.clone.fetch_commit(self.destination.head)
        for commit in (tip, *repository.line("rev-list", f"-{MAX_LOOK_BACK}", f"{seen}..{tip}").split()):
            if repository.tree_of(commit) == self.patch.tree:
                return commit if not onto or repository.merge_base(onto, commit) == onto else None
        return None

    def _commit(self) -> str:
        """Push the patch as one commit, and return the branch's new tip.

        A rebase force-pushes only if that loses nobody's commit, and otherwise pushes a merge commit.
        """
        destination, onto = self.destination, self.destination.rebasing
        head, message = self.clone.fetch_commit(destination.head), render.commit_message(self.run)
        try:
            if not onto:
                return self._push([head], render.commit_message(self.run, revises=self._pushed_patch()))
            if self._all_ours(onto, head):
                with suppress(RuleRefused):  # A rule against force-pushes may still allow a merge commit.
                    return self._push([onto], message, expected=head)
            return self._push([head, onto], f"Merge {destination.base} ({onto[:12]})\n")
        except PushRefused as refusal:
            raise self._explained(refusal) from None

    def _pushed_patch(self) -> Patch | None:
        """Return the patch that this run last pushed, or None if it has pushed none."""
        pushed = self.record.pushed
        for ending in reversed(self.run.all(Ending)):
            if pushed and ending.patch and ending.step == pushed.step:
                return ending.patch
        return None

    def _reword(self) -> None:
        """If only the patch's title has changed, force-push one commit that has the new title.

        This serves checks such as commitlint. It is done only on Remend's own branch, if all its commits are
        Remend's.
        """
        earlier, destination = self._pushed_patch(), self.destination
        message = render.commit_message(self.run)
        is_retitled = earlier and earlier.tree == self.patch.tree and earlier.title != self.patch.title
        if not (self.record.own and is_retitled):
            return
        head, start = destination.head, self.clone.fork_point(destination.base, destination.head)
        titles = self.repository.line("log", "--format=%s", f"{start}..{head}")
        if titles != message.partition("\n")[0] and self._all_ours(start, head):
            with suppress(RuleRefused, LostRace):
                destination.head = self._push([start], message, expected=head)

    def _explained(self, refusal: PushRefused) -> PushRefused:
        """Return a push refusal with advice added, for a workflow change or a rule on a new branch."""
        base, onto = self.destination.base, self.destination.rebasing
        if onto and isinstance(refusal, WorkflowRefused):
            changed = self.repository.changed_paths(
                self.repository.merge_base(onto, self.destination.head), onto
            )
            if any(path.startswith(WORKFLOWS) for path in changed):
                return PushRefused(
                    f"`{base}` has changed a workflow since this pull request began, and GitHub does not let "
                    f"Remend push that change to it. Its author can merge `{base}`, or press Update branch"
                )
        if isinstance(refusal, RuleRefused) and not self.pull:
            hint = "If the branch's name is at fault, set `branch_prefix` in remend.yml, and write `apply`"
            return PushRefused(f"{render.as_sentence(refusal)} {hint}")
        return refusal

    def _push(self, parents: list[str], message: str, expected: str | None = None) -> str:
        """Commit the patch's tree on `parents`, push it to the branch or fork, and return the new tip.

        With `expected` it force-pushes over exactly that tip. Raises NoAccess for a fork that is deleted or
        does not allow edits by maintainers.
        """
        bot, pull, branch, fork_url = self.bot, self.pull, self.destination.branch, None
        if pull and pull.from_fork:
            if not (pull.head.repo and pull.maintainer_can_modify):
                raise NoAccess(branch)
            fork_url = pull.head.repo.clone_url
        message = self.comments.redact(message)
        commit = commit_as(bot, self.repository, self.record.config, self.patch.tree, parents, message)
        return self.clone.publish(commit, branch, expected=expected, fork_url=fork_url)

    def _all_ours(self, base: str, head: str) -> bool:
        """Whether Remend is the author and committer of every commit in `base..head`.

        An amended commit keeps its author, so the committer counts too. GitHub is the committer of a signed
        one.
        """
        login = self.bot.login
        makers = self.repository.line("log", "--format=%an, %cn", f"{self.clone.fetch_commit(base)}..{head}")
        return set(makers.splitlines()) <= {f"{login}, {login}", f"{login}, GitHub"}

    def _suggest(self, fate: Fate, reason: str = "") -> None:
        """Record the patch's fate, and post the patch on the pull request as a review with suggestions."""
        assert self.pull
        self.record.set_fate(fate, reason)
        run, head, comments = self.run, self.destination.head, self.comments
        start = self.clone.fork_point(self.pull.base.ref, head)
        fix = self.repository.diff(head, self.patch.tree).decode(errors="replace")
        shown = self.repository.diff(start, head).decode(errors="replace")
        review = render.suggestions(run, fix, shown, comments.publication(self.record, run), comments.redact)
        comments.review(self.pull.number, head, review, f"{run.id}:{self.patch.id}")
