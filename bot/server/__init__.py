"""The serving process: the web server, the workers and maintenance, started and stopped as one."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn, Protocol, Self

import structlog
import uvicorn

from agents.errors import InputError
from agents.text.redaction import Redactor
from agents.workspace.git import require_git
from bot.config.assembly import make_redactor
from bot.config.credentials import has_app, read_private_key, store_public_url, web_address, with_stored_app
from bot.config.settings import Settings
from bot.github import GitHubApp, RetryPolicy
from bot.monitoring.heartbeats import Heartbeat
from bot.store import Lease, Store, StoreDown, open_store
from bot.web.site import Site
from bot.workers import Scheduler, make_scheduler
from bot.workers.maintenance import Maintenance

log = structlog.get_logger()


class JobRunner(Protocol):
    """What a worker calls to process a leased thread. `bot.jobs.Jobs` is the real one."""

    def work(self, lease: Lease, /) -> None:
        """Process the inbox and the active run of the leased thread. Implementations provide the body.

        They raise RetryLater to be called again after a delay.
        """


MakeJobs = Callable[[Settings, Store, GitHubApp, Redactor], JobRunner]


def real_jobs(settings: Settings, store: Store, app: GitHubApp, redactor: Redactor) -> JobRunner:
    """Import and build `bot.jobs.Jobs`, the server's default job runner."""
    from bot.jobs import Jobs  # the set-up page need not wait for the whole repair to load

    return Jobs(settings, store, app, redactor)


class Server:
    """The web server, workers and maintenance of one process.

    `with Server(settings) as server:` serves at `server.url`, which is known before it starts. Without an App
    it serves the set-up page at `setup_url`, and starts work once that has registered one.
    """

    def __init__(
        self,
        settings: Settings,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        jobs: MakeJobs = real_jobs,
        retry_policy: RetryPolicy = RetryPolicy(),  # noqa: B008 (frozen)
    ) -> None:
        """Open the store, bind the socket and build the web app. Nothing is served until `start`."""
        require_git()
        self.settings = with_stored_app(settings)
        configured = has_app(self.settings)
        self.redactor = make_redactor(self.settings)
        self.store = open_store(settings.data_dir, settings.redis_url)
        self._heartbeat = Heartbeat(self.store)
        self._jobs = jobs
        self._retry_policy = retry_policy
        self._working: tuple[GitHubApp, Scheduler, Maintenance] | None = None
        self._socket = listen(host, port)
        self.url = local_url(self._socket)
        self._site = Site(
            self.settings,
            self.store,
            self._heartbeat,
            self.redactor,
            None if configured else self._on_app_registered,
        )
        self.setup_url = None if configured else f"{self.url}/{self._site.setup.link}"
        self.home_url = f"{self.url}/{self._site.home.link}"
        config = uvicorn.Config(
            self._site,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # the addresses of pages hold tokens
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        self._web = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._web.run, args=[[self._socket]], name="web", daemon=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Start the web server, and the workers if an App is set up. Returns once it is serving.

        A background thread also adds the runs of an earlier version to the dashboard.
        """
        if self.setup_url is None:
            self._start_work()
        threading.Thread(target=self._list_old_runs, name="listing", daemon=True).start()
        self._thread.start()
        while self._thread.is_alive() and not self._web.started:
            time.sleep(0.005)

    def stop(self) -> None:
        """Stop the web server and the workers, release their work to others, and close the store."""
        self._site.closing.set()
        self._web.should_exit = True
        if self._working:
            _, scheduler, maintenance = self._working
            maintenance.stop()
            scheduler.stop()
        self._thread.join()
        self._heartbeat.stop()
        self.store.close()
        if self._working:
            self._working[0].close()

    def _list_old_runs(self) -> None:
        """Add the runs that an earlier version stored to the dashboard, waiting out store outages."""
        while not self._site.closing.is_set():
            try:
                if unlisted := self.store.dashboard.unlisted_runs():
                    from bot.jobs.upgrade_run_list import list_runs  # as in real_jobs

                    log.info("listing the runs of an earlier version", runs=len(unlisted))
                    for run in list_runs(self.store, unlisted, self._site.closing):
                        log.warning("a run cannot be read, and is left out of the list", run=run)
                return
            except StoreDown:
                self._site.closing.wait(1)

    def _on_app_registered(self) -> GitHubApp:
        """Load the App that the set-up page has just stored, start work, and return its client."""
        self.settings = with_stored_app(self.settings)
        self.setup_url = None
        return self._start_work()

    def _start_work(self) -> GitHubApp:
        """Start accepting webhooks, and start the workers, heartbeat and maintenance.

        It also stores the public URL. Returns the App's new client.
        """
        app = connect(self.settings, self.redactor, self._retry_policy)
        store_public_url(self.settings)
        maintenance = Maintenance(self.settings, self.store, app)
        jobs = self._jobs(self.settings, self.store, app, self.redactor)
        scheduler = make_scheduler(self.settings, self.store, jobs.work)
        self._site.accept_webhooks(self.settings, app, scheduler.wake)
        self._working = app, scheduler, maintenance
        scheduler.start()
        self._heartbeat.start(scheduler.load)
        maintenance.start()
        return app


def connect(settings: Settings, redactor: Redactor, retry_policy: RetryPolicy = RetryPolicy()) -> GitHubApp:  # noqa: B008
    """Build the GitHub App's client from the settings, and add its secrets to the redactor."""
    assert settings.app_id
    key = read_private_key(settings)
    redactor.add(key)
    if settings.webhook_secret:  # they are new to the redactor if the set-up page has just stored them
        redactor.add(settings.webhook_secret.get_secret_value())
    api_url = web_address(settings.github_api_url, "REMEND_GITHUB_API_URL")
    return GitHubApp(settings.app_id, key, api_url, retry_policy=retry_policy)


def listen(host: str, port: int) -> socket.socket:
    """Open a listening TCP socket. Raises InputError if the address cannot be bound."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}:{port}: {error}") from None
    # Connections inherit this. Without it an answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(listener: socket.socket) -> str:
    """Return the http URL of a listening socket, with loopback in place of a wildcard address."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_until_signal(start: Callable[[], None], stop: Callable[[], object]) -> NoReturn:
    """Call `start`, wait for SIGTERM or SIGINT, then call `stop` and exit the process."""
    sys.setswitchinterval(0.001)  # a webhook waits this long for a busy job's thread, after each system call
    received: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: received.append(number))
    start()
    while not received:
        time.sleep(0.1)
    log.info("handing work over")
    stop()
    log.info("stopped")
    # Python would wait for any job that was cut off, and then take seconds to unload its modules.
    os._exit(0)
