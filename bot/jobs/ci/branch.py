"""A red default branch. One thread watches it, and gives each new failure a thread for its repair."""

from contextlib import suppress

from agents.errors import InputError
from agents.pipeline.checks import check_text
from bot.github.errors import NotFound
from bot.jobs import tasks
from bot.jobs.ci import verdict
from bot.jobs.ci.memory import MAX_REMEMBERED, Claim
from bot.jobs.ci.reading import Report, read
from bot.jobs.ci.scene import BRANCH, Scene
from bot.jobs.ci.survey import Survey, survey
from bot.jobs.state import State
from bot.jobs.turn import Turn
from bot.store import Post


def watching_thread(repository: str) -> str:
    return f"{repository}#{BRANCH}"


def repairing_thread(repository: str, commit: str) -> str:
    return f"{watching_thread(repository)}-{commit[:12]}"


def is_on(turn: Turn, tip: str, commit: str) -> bool:
    """A commit status does not say which branch it is for."""
    with suppress(InputError):
        return turn.repository.merge_base(tip, turn.repository.resolve(commit)) == commit
    return False


def watch(scene: Scene, checks: Survey, tip: str) -> None:
    """A failure has one repair for as long as it lasts, and never a second while that one is open."""
    turn, memory = scene.turn, scene.turn.state.ci
    if checks.green:
        memory.claims = [claim for claim in memory.claims if _is_open(turn, claim)]
    if not checks.failed or scene.config.ci == "off" or _mended_since(scene, checks, tip):
        return turn.save([scene.letter])
    report = read(turn, checks.failed)
    verdict.rule_out_infrastructure(scene, report)
    claims = [
        each for each in memory.claims if report.keys.intersection(each.failures) or _is_open(turn, each)
    ]
    report = report.without({key for claim in claims for key in claim.failures})
    posts = []
    if report.readings:
        verdict.rule_out_infrastructure(scene, report)
        verdict.keep_to_limits(scene, report, report.triage)
        claims.append(Claim(thread=repairing_thread(turn.name, scene.commit), failures=sorted(report.keys)))
        posts.append(Post(claims[-1].thread, scene.letter.body))
    memory.claims = claims[-MAX_REMEMBERED:]
    memory.close(scene.commit)
    return turn.save([scene.letter], post=posts)


def on_fix(scene: Scene, checks: Survey) -> None:
    """The button overrides the limits and earlier repairs, and its own repair counts as any other."""
    turn = scene.turn
    claim = Claim(
        thread=repairing_thread(turn.name, scene.commit), failures=sorted(read(turn, checks.failed).keys)
    )
    if _is_open(turn, claim):
        return turn.lease.commit(take=[scene.letter])
    turn.state.ci.claims = [*(each for each in turn.state.ci.claims if each.thread != claim.thread), claim]
    turn.state.ci.close(scene.commit)
    return turn.save([scene.letter], post=[Post(claim.thread, scene.letter.body)])


def mend(scene: Scene, checks: Survey) -> None:
    """The repair starts from the branch's tip, which may be ahead of the red commit."""
    turn = scene.turn
    report = _claimed(scene, read(turn, checks.failed))
    if not report.readings:
        return turn.lease.commit(take=[scene.letter])
    verdict.rule_out_infrastructure(scene, report)
    triage = verdict.failure_of(scene, report, _parent(turn, scene.commit))
    work, run = tasks.for_branch(
        turn, scene.number, check_text(triage), **verdict.facts_of(scene, report, triage)
    )
    note = f"{scene.fails(report.checks)}, on {turn.state.repo.default_branch}.".replace("`", "")
    work.delivery = work.delivery.model_copy(update={"notes": [note]})
    if not scene.number:
        scene.show(
            "A repair is under way", f"{scene.fails(report.checks)}. Remend will say here how it ends."
        )
    verdict.count_attempt(scene, work, report, triage, None if scene.number else scene.marker)
    return turn.begin(work, run, [scene.letter])


def _claimed(scene: Scene, report: Report) -> Report:
    """An automatic repair keeps to the failures that the watching thread gave it."""
    watcher = None if scene.by else _state(scene.turn, watching_thread(scene.turn.name))
    others = [each for each in watcher.ci.claims if each.thread != scene.turn.lease.thread] if watcher else []
    return report.without({key for claim in others for key in claim.failures})


def _mended_since(scene: Scene, checks: Survey, tip: str) -> bool:
    return tip != scene.commit and checks.red <= survey(scene.turn.github, tip, scene.config).passed


def _is_open(turn: Turn, claim: Claim) -> bool:
    """Its letter, its run or its pull request. The letter is taken as the state is stored, so it goes first."""
    if turn.store.inbox(claim.thread):
        return True
    state = _state(turn, claim.thread)
    if not state or not state.works:
        return False
    work = state.works[-1]
    if not work.destination.pull:
        return not work.deliveries
    with suppress(NotFound):
        return turn.github.pulls.get(work.destination.pull).state == "open"
    return False


def _state(turn: Turn, thread: str) -> State | None:
    stored = turn.store.state(thread)
    return State.model_validate_json(stored) if stored else None


def _parent(turn: Turn, commit: str) -> str | None:
    with suppress(InputError):
        return turn.repository.resolve(f"{turn.clone.fetch_commit(commit)}^")
    return None
