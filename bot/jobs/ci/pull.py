"""A red pull request: feedback if it is Remend's own, and otherwise a new run on its head."""

from contextlib import suppress

from agents import pipeline
from agents.journal import Ending, Entry, Round, Run
from agents.pipeline.checks import check_of, check_text
from agents.reports.triage import Triage
from agents.roles.work import reproducer_at
from agents.routing import AUTHOR
from bot.github.errors import MissingPermission, NotFound
from bot.github.models import Pull
from bot.jobs import moves, tasks
from bot.jobs.ci import verdict
from bot.jobs.ci.reading import Report, read
from bot.jobs.ci.scene import FIX, Halt, Scene, code
from bot.jobs.ci.survey import Survey, name_of, survey
from bot.jobs.state import Asker, Work
from bot.jobs.turn import Turn


def own_work(turn: Turn, number: int) -> Work | None:
    """The run that opened this pull request."""
    return next((w for w in turn.state.works if w.destination.own and w.destination.pull == number), None)


def unasked(scene: Scene, pull: Pull, checks: Survey) -> None:
    turn = scene.turn
    # A pull request from the default branch into another is repaired as that branch is.
    of_default = not pull.from_fork and pull.head.ref == turn.state.repo.default_branch
    if scene.config.ci == "off" or of_default or (pull.draft and not pull.user.is_bot):
        return turn.save([scene.letter])
    if all(_is_trusted(scene, login) for login in {pull.user.login, *checks.pushers}):
        return mend(scene, pull, checks)
    sentence = (
        f"{scene.fails(checks.red)}. It comes from someone without write access, so Remend has not read or "
        "run any of it. A maintainer can press Fix to have this commit repaired."
    )
    scene.show("A maintainer can ask for a fix", sentence, buttons=[FIX])
    turn.state.ci.close(scene.commit)
    return turn.save([scene.letter])


def mend(scene: Scene, pull: Pull, checks: Survey) -> None:
    turn, work = scene.turn, own_work(scene.turn, pull.number)
    report = read(turn, checks.failed)
    verdict.rule_out_infrastructure(scene, report)
    start = tasks.fork_point(turn, pull.base.ref, turn.clone.fetch_commit(scene.commit))
    report = _not_inherited(scene, pull, report, start, work)
    verdict.rule_out_infrastructure(scene, report)
    triage = verdict.failure_of(scene, report, start)
    verdict.keep_to_limits(scene, report, triage)
    if tasks.head_of(turn, pull) != scene.commit:
        return moved(scene)
    if work and work.published_step:
        return _give_feedback(scene, work, report, triage)
    return _begin(scene, pull, report, triage, start)


def moved(scene: Scene) -> None:
    if not scene.by:
        return scene.turn.save([scene.letter])
    sentence = f"This pull request has moved on from `{scene.commit[:7]}`, so that commit is not repaired."
    raise Halt("The head has moved", f"{sentence} Write {scene.command('fix ci')} for the new one.", "moved")


def _is_listed(scene: Scene, login: str) -> bool:
    """The suffix is added, so that a person who is called `renovate` is not taken for the bot."""
    listed = {name.strip().lower().lstrip("@").removesuffix("[bot]") for name in scene.config.trusted_bots}
    return login.lower() in {f"{name}[bot]" for name in listed}


def _is_trusted(scene: Scene, login: str) -> bool:
    github = scene.turn.github
    return login == github.bot.login or _is_listed(scene, login) or github.can_write(login)


def _not_inherited(scene: Scene, pull: Pull, report: Report, start: str, work: Work | None) -> Report:
    """Leaves out what fails on the base too, unless this pull request was opened to mend it."""
    turn, theirs = scene.turn, set[str]()
    unknown = set(report.checks)
    # CI tests the merge with the base's tip. Where that has no result yet, the fork point stands in.
    for commit in dict.fromkeys([turn.clone.fetch_branch(pull.base.ref), start]):
        if not unknown:
            break
        base = survey(turn.github, commit, scene.config)
        for reading in read(turn, [each for each in base.failed if name_of(each) in unknown]).readings:
            if reading.triage.fixable:
                ours = [each for each in report.readings if each.check == reading.check]
                comparable = reading.telling and all(each.telling for each in ours)
                theirs |= reading.keys if comparable else {key for each in ours for key in each.keys}
        unknown -= base.passed | base.red
    rest = report.without(theirs.difference(work.ci.failures if work and work.ci else ()))
    branch = code(pull.base.ref)
    if not rest.readings:
        sentence = (
            f"{scene.fails(report.checks)}, but the base branch {branch} is red too, so the cause does not "
            f"lie in this pull request. Remend leaves it. Once {branch} is mended, write "
            f"{scene.command('rebase')}."
        )
        raise Halt("The base is red too", sentence, f"base:{min(report.keys)}")
    if rest.keys != report.keys:
        rest.notes.insert(0, f"What also fails on the base branch {pull.base.ref} is left alone.")
    return rest


def _begin(scene: Scene, pull: Pull, report: Report, triage: Triage, start: str) -> None:
    turn, said = scene.turn, scene.said
    upgrade_base = start if _is_listed(scene, pull.user.login) else None
    facts = verdict.facts_of(scene, report, triage, upgrade_base)
    work, run = tasks.for_pull(turn, pull, check_text(triage), **facts)
    if work.head != scene.commit:
        return moved(scene)
    # A maintainer who writes `fix ci` asks for a commit, as with any other request on a pull request.
    work.offer = not said and scene.config.ci != "push"
    if scene.by and not said:
        with suppress(MissingPermission, NotFound):
            scene.show("A repair is under way", "Its steps are in a comment on the pull request.")
    verdict.count_attempt(scene, work, report, triage, scene.marker)
    return turn.begin(work, run, [scene.letter])


def _give_feedback(scene: Scene, work: Work, report: Report, triage: Triage) -> None:
    """The agent goes on from the very files that CI tested, with every rebase and everybody's commits."""
    turn, said = scene.turn, scene.said
    run = turn.run_of(work).copy()
    published = next(e for e in reversed(run.all(Ending)) if e.patch and e.step == work.published_step)
    assert published.patch
    turn.repository.tree_with(
        turn.clone.fetch_commit(published.patch.baseline), run.changes_at(published.step)
    )
    moves.notice(turn, work, scene.commit, on_base=False)
    entries: list[Entry] = []
    if lacking := moves.lacking(run, work, published):
        entries = moves.carry_over(turn, work, published, lacking, resumes=False)
    for entry in entries:
        run.add(entry)
    at = run.tip if entries else published.step
    text = f"{scene.fails(report.checks)}, which has this patch. Mend the cause, and do not weaken the check."
    wish = turn.redact(said.message.command.text) if said else ""
    agent, start = _who_mends(run, at, triage)
    remark = pipeline.feedback(run, "CI", f"{text} {wish}".strip(), agent, check=check_of(triage))
    replay = Round(number=run.next_round, cause="feedback", agent=agent, start=start, feedback=[remark.id])
    if said:
        work.askers.append(
            Asker(feedback=remark.id, number=said.message.number, thread=said.message.reply_to)
        )
    work.config = scene.config
    work.delivery = work.delivery.model_copy(update={"notes": report.notes[: verdict.MAX_NOTES]})
    verdict.count_attempt(scene, work, report, triage, marker=None)
    turn.resume(work)
    turn.journal(work, [scene.letter]).write(*entries, remark, replay)


def _who_mends(run: Run, at: str | None, triage: Triage) -> tuple[str, str]:
    """The patch's author, unless a linter complains of the new test, which only the reproducer may edit."""
    agent, frozen = AUTHOR[run.task.workflow], reproducer_at(run, at).paths
    in_test = triage.failures and all(each.path in frozen and not each.test for each in triage.failures)
    if in_test and run.last_step("reproducer", at) and not run.last_step("rebase", at):
        agent = "reproducer"
    return agent, next(step.id for step in reversed(run.history(at)) if step.agent in (agent, "rebase"))
