"""A red default branch. One thread watches it, and gives each new failure a thread for its repair."""

from contextlib import suppress

from agents.errors import InputError
from agents.pipeline.checks import check_text
from bot.github.errors import NotFound
from bot.jobs import tasks
from bot.jobs.ci import verdict
from bot.jobs.ci.memory import RepairedFailures
from bot.jobs.ci.reading import Report, read
from bot.jobs.ci.scene import BRANCH, Halt, Scene
from bot.jobs.ci.survey import Survey, survey
from bot.jobs.state import State
from bot.jobs.turn import Turn
from bot.store import Letter, Post
from bot.triggers.requests import Claimed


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
    memory.claims = claims
    report = _unclaimed(scene, report, claims)
    verdict.rule_out_infrastructure(scene, report)
    verdict.keep_to_limits(scene, report, report.triage)
    return _hand_over(scene, report)


def on_fix(scene: Scene, checks: Survey) -> None:
    """The button overrides the limits, and repairs that are over."""
    turn = scene.turn
    claims = [claim for claim in turn.state.ci.claims if _is_open(turn, claim)]
    if any(claim.thread == repairing_thread(turn.name, scene.commit) for claim in claims):
        return turn.lease.commit(take=[scene.letter])
    return _hand_over(scene, _unclaimed(scene, read(turn, checks.failed), claims))


def on_claimed(turn: Turn, letter: Letter, claimed: Claimed) -> None:
    turn.state.ci.record(RepairedFailures(thread=claimed.claimant, failures=list(claimed.failures)))
    turn.save([letter])


def _hand_over(scene: Scene, report: Report) -> None:
    memory = scene.turn.state.ci
    claim = RepairedFailures(
        thread=repairing_thread(scene.turn.name, scene.commit), failures=sorted(report.keys)
    )
    memory.record(claim)
    memory.close(scene.commit)
    scene.turn.save([scene.letter], post=[Post(claim.thread, scene.letter.body)])


def mend(scene: Scene, checks: Survey) -> None:
    """The repair starts from the branch's tip, which may be ahead of the red commit."""
    turn = scene.turn
    if not checks.failed:  # It is being run again.
        return turn.lease.commit(take=[scene.letter])
    report = _unclaimed(scene, read(turn, checks.failed), _claims_of_others(scene))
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
    return turn.begin(work, run, [scene.letter], _word_to_watcher(scene, report))


def _word_to_watcher(scene: Scene, report: Report) -> list[Post]:
    """The watcher knows only the repairs that it started. Tell it of one that a person asked for."""
    if not scene.said:
        return []
    message = scene.said.message
    claimed = Claimed(
        installation_id=message.installation_id,
        repo=message.repo,
        sender=message.sender,
        claimant=scene.turn.lease.thread,
        failures=tuple(sorted(report.keys)),
    )
    return [Post(watching_thread(scene.turn.name), claimed.model_dump_json())]


def _claims_of_others(scene: Scene) -> list[RepairedFailures]:
    """A person may ask for a failure to be repaired again, once its last repair is over."""
    turn = scene.turn
    watcher = _state(turn, watching_thread(turn.name))
    others = [each for each in watcher.ci.claims if each.thread != turn.lease.thread] if watcher else []
    return [claim for claim in others if not scene.by or _is_open(turn, claim)]


def _unclaimed(scene: Scene, report: Report, claims: list[RepairedFailures]) -> Report:
    rest = report.without({key for claim in claims for key in claim.failures})
    if rest.readings:
        return rest
    repairs = (_open_repair(scene.turn, each) for each in claims if report.keys.intersection(each.failures))
    repair = next(filter(None, repairs), None)
    why = (
        f"A repair {repair}." if repair else "It has had its repair, so Remend stops. Press Fix for another."
    )
    raise Halt("A known failure", f"{scene.fails(report.checks)}, as it did before. {why}", "known")


def _mended_since(scene: Scene, checks: Survey, tip: str) -> bool:
    return tip != scene.commit and checks.red <= survey(scene.turn.github, tip, scene.config).passed


def _is_open(turn: Turn, claim: RepairedFailures) -> bool:
    return _open_repair(turn, claim) is not None


def _open_repair(turn: Turn, claim: RepairedFailures) -> str | None:
    """Where the repair stands, in words, unless it is over."""
    # A letter is taken in the transaction that stores its run, so read in this order one of them shows.
    waiting = turn.store.inbox(claim.thread)
    state = _state(turn, claim.thread)
    work = state.works[-1] if state and state.works else None
    if work and (number := work.destination.pull):
        with suppress(NotFound):
            return f"is in pull request {number}" if turn.github.pulls.get(number).state == "open" else None
        return None
    return "is under way" if waiting or (work and not work.deliveries) else None


def _state(turn: Turn, thread: str) -> State | None:
    stored = turn.store.state(thread)
    return State.model_validate_json(stored) if stored else None


def _parent(turn: Turn, commit: str) -> str | None:
    with suppress(InputError):
        return turn.repository.resolve(f"{turn.clone.fetch_commit(commit)}^")
    return None
