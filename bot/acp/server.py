"""Serves the Agent Client Protocol with its SDK: sessions, prompts and cancellation."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import acp
from acp import RequestError, schema
from acp.connection import StreamDirection, StreamEvent

from agents.errors import Cancelled, InputError
from agents.model import preload_litellm
from bot.acp.connection import EditorConnection
from bot.acp.panel import Panel
from bot.acp.prompts import Block, read_prompt
from bot.config.settings import Settings
from bot.local.caller import Caller
from bot.local.conversation import COMMANDS, EditorConversation
from bot.local.sessions import Session
from bot.local.stdio import Stdio
from bot.render import as_sentence

INVALID_PARAMS = -32602
STOP_SECONDS = 1
"""How long a cancelled prompt waits for its work to stop, before it is answered anyway."""


async def serve(stdio: Stdio, settings: Settings) -> None:
    """Answer ACP requests on standard input and output until the editor disconnects."""
    agent = RemendAgent(settings)
    await acp.run_agent(cast(acp.Agent, agent), stdio, observers=[agent.observe])


@dataclass
class _OpenSession:
    """A session that the editor has open, and the state of its current turn."""

    session: Session
    folder: Path
    turn: EditorConnection | None = None
    """The connection of the prompt that is being answered, if there is one."""
    stop: asyncio.Future[None] | None = None
    work: asyncio.Future[None] | None = None
    """The latest turn's thread, which may outlast a cancelled prompt."""


class RemendAgent:
    """Handles the editor's ACP requests.

    The SDK calls these methods by name, and answers any other request with `method not found`.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sessions: dict[str, _OpenSession] = {}
        self._has_buffers = False

    def on_connect(self, client: acp.Client) -> None:
        """Keep the client through which updates and requests are sent to the editor."""
        self._client = client

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        """Answer the handshake with Remend's capabilities, and note whether the editor shares its buffers."""
        # The SDK leaves a default as plain data.
        files = schema.FileSystemCapabilities.model_validate(getattr(client_capabilities, "fs", None) or {})
        self._has_buffers = bool(files.read_text_file and files.write_text_file)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="remend", title="Remend", version=version("remend")),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            ),
            auth_methods=[],
        )

    async def new_session(self, cwd: str, **_: Any) -> schema.NewSessionResponse:
        """Create and store a session for the repository that contains `cwd`, and return its id.

        If a model is set, it also starts loading LiteLLM. A bad folder is an "invalid params" error.
        """
        with _protocol_errors():
            session = await asyncio.to_thread(Session.create, self._settings, _folder(cwd))
        self._sessions[session.id] = _OpenSession(session, Path(cwd))
        if self._settings.model:
            preload_litellm()
        return schema.NewSessionResponse(session_id=session.id)

    async def load_session(self, cwd: str, session_id: str, **_: Any) -> schema.LoadSessionResponse:
        """Reopen a stored session, show its conversation again, and send the list of slash commands."""
        with _protocol_errors():
            folder = _folder(cwd)
            session = await asyncio.to_thread(Session.load, self._settings, session_id, folder)
            opened = self._sessions.setdefault(session_id, _OpenSession(session, folder))
            if not opened.work or opened.work.done():  # Another process may have added turns since.
                opened.session, opened.folder = session, folder
            await self._take_turn(opened, EditorConversation.repeat)
        await self._list_commands(session_id)
        return schema.LoadSessionResponse()

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        """Answer one user message in an open session, and return whether it ended or was cancelled.

        An unknown session or bad input is an "invalid params" error.
        """
        with _protocol_errors():
            if not (opened := self._sessions.get(session_id)):
                raise InputError(f"there is no open session {session_id!r}: start one, or load it")
            message = read_prompt(prompt, opened.folder)
            finished = await self._take_turn(opened, lambda conversation: conversation.answer(message))
        return schema.PromptResponse(stop_reason="end_turn" if finished else "cancelled")

    async def cancel(self, session_id: str, **_: Any) -> None:
        """Cancel the session's current turn, if it has one."""
        opened = self._sessions.get(session_id)
        if opened and opened.turn and opened.stop:
            opened.turn.cancel.set()
            opened.stop.cancel()

    async def observe(self, event: StreamEvent) -> None:
        """Watch outgoing messages, and send the slash commands right after a new session's id.

        A client drops updates for a session whose id it has not been told yet.
        """
        result = event.message.get("result") if event.direction is StreamDirection.OUTGOING else None
        if isinstance(result, dict) and "sessionId" in result:
            await self._list_commands(result["sessionId"])

    async def _list_commands(self, session_id: str) -> None:
        """Send the editor the slash commands that the session offers."""
        commands = []
        for name, command in COMMANDS.items():
            hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command.hint))
            commands.append(
                schema.AvailableCommand(
                    name=name, description=command.description, input=hint if command.hint else None
                )
            )
        await self._client.session_update(
            session_id, schema.AvailableCommandsUpdate(available_commands=commands)
        )

    async def _take_turn(self, opened: _OpenSession, act: Callable[[EditorConversation], None]) -> bool:
        """Run `act` on the session's conversation in a thread, and wait for it. False if cancelled.

        Its output goes to the editor's panel, and its errors are re-raised. It first waits for the thread of
        a cancelled turn to end. Raises InputError if a turn is under way.
        """
        if opened.turn:
            raise InputError("this session is still answering a prompt: wait for it, or cancel it")
        loop, session = asyncio.get_running_loop(), opened.session
        opened.turn = turn = EditorConnection(self._client, session.id, session.root, opened.folder)
        opened.stop = stop = loop.create_future()
        panel = Panel(turn, self._has_buffers)
        caller = Caller(self._settings, panel.progress, panel.show_entry, turn.cancel)

        def work() -> None:
            try:
                act(EditorConversation(caller, session, panel))
            except Cancelled:
                turn.cancel.set()
            finally:
                panel.finish()

        try:
            if opened.work:
                await asyncio.wait([opened.work, stop], return_when=asyncio.FIRST_COMPLETED)
            if not turn.cancel.is_set():
                opened.work = loop.run_in_executor(None, work)
                await asyncio.wait([opened.work, stop], return_when=asyncio.FIRST_COMPLETED)
                await asyncio.wait([opened.work], timeout=STOP_SECONDS)
            if turn.cancel.is_set():
                return False
            assert opened.work
            opened.work.result()
            return True
        finally:  # This also runs when the client disconnects.
            turn.cancel.set()
            turn.is_over, opened.turn = True, None


def _folder(cwd: str) -> Path:
    """The session's `cwd` as a Path. Raises InputError unless it is a valid absolute path."""
    if not Path(cwd).is_absolute() or "\0" in cwd:
        raise InputError(f"the session's folder must be an absolute path, and not {cwd!r}")
    return Path(cwd)


@contextmanager
def _protocol_errors() -> Iterator[None]:
    """Turn an InputError or OSError into a JSON-RPC "invalid params" error with the same message."""
    try:
        yield
    except (InputError, OSError) as error:
        raise RequestError(INVALID_PARAMS, as_sentence(error)) from None
