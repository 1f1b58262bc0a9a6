"""The work of the App. A worker that holds a thread calls `Jobs.work`, which does what it needs."""

import threading
import time
from contextlib import ExitStack

import structlog

from agents.model import load_litellm
from agents.redaction import Redactor
from bot.assembly import Services
from bot.github import GitHubApp
from bot.github.errors import BadCredentials, RateLimited, Unavailable
from bot.jobs import repair
from bot.jobs.delivery import deliver
from bot.jobs.inbox import Inbox, refuse
from bot.jobs.state import State
from bot.jobs.turn import Turn
from bot.settings import Settings
from bot.store import Later, Lease, Store
from bot.triggers.requests import REQUEST

log = structlog.get_logger()

UNAVAILABLE_SECONDS = 5
BAD_KEY_SECONDS = 15
MAX_FAILURES = 5
TIDY_SECONDS = 600


class Jobs:
    def __init__(self, settings: Settings, store: Store, app: GitHubApp, redactor: Redactor) -> None:
        self._services, self._store, self._app = Services(settings, redactor), store, app
        self._tidied = 0.0
        threading.Thread(target=load_litellm, daemon=True).start()

    def work(self, lease: Lease) -> None:
        if not (state := _state(lease)):
            return
        try:
            with ExitStack() as stack:
                _serve(Turn(self._services, self._store, self._app, lease, state, stack))
        except RateLimited as limit:
            raise Later(limit.retry_after) from limit
        except Unavailable as error:
            raise Later(UNAVAILABLE_SECONDS) from error
        except BadCredentials as error:  # The work waits until the operator has mended the key.
            log.error("GitHub does not accept the App", cause=str(error))
            raise Later(BAD_KEY_SECONDS) from error
        if state.works and time.monotonic() - self._tidied > TIDY_SECONDS:
            self._tidied = time.monotonic()
            self._services.tidy()


def _state(lease: Lease) -> State | None:
    """The stored state, with the newest word on where the repository is: it may have been installed again."""
    stored, letters = lease.state(), lease.inbox()
    state = State.model_validate_json(stored) if stored else None
    if not letters:
        return state
    request = REQUEST.validate_json(letters[-1].body)
    place = {"installation_id": request.installation_id, "repo": request.repo}
    return state.model_copy(update=place) if state else State.model_validate(place)


def _serve(turn: Turn) -> None:
    inbox = Inbox(turn)
    if turn.lease.failures - turn.state.failures >= MAX_FAILURES:
        _give_up(turn, inbox)
    while True:
        if not turn.due:
            inbox.attend()
        if turn.work and turn.due:
            deliver(turn, turn.work)
        elif turn.work and turn.busy:
            repair.advance(turn, turn.work, inbox.mail, inbox.listen)
        elif inbox.waits:
            raise Later(min(inbox.waits))
        else:
            return


def _give_up(turn: Turn, inbox: Inbox) -> None:
    """Turn after turn has crashed and stored nothing. Say so, rather than try for ever in silence."""
    cause = "it keeps failing on this; the server's log says why"
    if turn.work and turn.due:
        deliver(turn, turn.work, obstacle=cause)
    elif turn.work and turn.busy:
        repair.fail(turn, turn.work, cause)
    else:
        for letter, request in inbox.mail.read()[:1]:
            refuse(turn, letter, request, cause)
