"""GET /runs: the operator's page."""

from dataclasses import asdict
from functools import partial
from urllib.parse import urlencode

from markupsafe import escape
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from agents.errors import InputError
from bot.monitoring.heartbeats import Heartbeat
from bot.monitoring.overview import FILTERS, OverviewQuery, read_overview
from bot.render import as_sentence
from bot.store import Store
from bot.web.access import has_token, run_token
from bot.web.templating import HEADERS, Templates


class HomePage:
    """The operator's page, with the server's status, the totals and the list of runs."""

    def __init__(
        self, store: Store, heartbeat: Heartbeat, templates: Templates, secret: str, has_model: bool
    ) -> None:
        self._store, self._heartbeat, self._templates = store, heartbeat, templates
        self._secret, self._has_model = secret, has_model
        self.link = f"runs{self._link(OverviewQuery())}"
        self.setup_link: str | None = None
        """The link to the set-up page, while the server has no App."""

    def page(self, request: Request) -> Response:
        """Render the operator's list of runs: 403 without the secret, and 404 for a bad filter."""
        if not has_token(request, self._secret):
            return PlainTextResponse("Forbidden\n", 403, HEADERS)
        asked = {name: request.query_params.get(name, "") for name in asdict(OverviewQuery())}
        try:
            if unknown := request.query_params.keys() - {"token", *asked}:
                raise InputError(f"there is no filter {min(unknown)[:100]!r}: use repository or outcome")
            overview = read_overview(self._store, self._heartbeat.status(), **asked)
        except InputError as error:
            back = escape(self._link(OverviewQuery()))
            return self._templates.page(
                "problem", 404, title="Not found", cause=as_sentence(error), back=back
            )
        return self._templates.page(
            "home",
            overview=overview,
            filters=FILTERS,
            secret=escape(self._secret),  # As markup, it is not redacted.
            link=lambda **changes: escape(self._link(overview.query, **changes)),
            run_token=partial(run_token, self._secret),
            setup_link=self.setup_link,
            no_model=not self._has_model,
        )

    def _link(self, query: OverviewQuery, **changes: object) -> str:
        """Return a query string with the secret token and the filters of `query`, overridden by `changes`.

        The page goes back to 1 unless `changes` sets it. Empty filters and page 1 are left out.
        """
        values = {"token": self._secret} | asdict(query) | {"page": 1} | changes
        not_default = {name: value for name, value in values.items() if value not in ("", 1)}
        return f"?{urlencode(not_default)}"
