"""Serves the tools with the MCP SDK: their list, calls, progress and cancellation."""

import asyncio
import itertools
import json
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from agents.errors import InputError
from agents.text import to_json
from bot.config.settings import Settings
from bot.local.caller import Caller
from bot.local.stdio import Stdio
from bot.mcp.tools import INSTRUCTIONS, TOOLS, ToolCall, ToolOutput
from bot.render import as_sentence, progress_line

HEARTBEAT_SECONDS = 10
"""Progress is repeated this often, because clients give up on a call that has gone quiet."""


async def serve(stdio: Stdio, settings: Settings) -> None:
    """Answer MCP requests on standard input and output until the client disconnects."""
    server = Server(
        "remend",
        version=version("remend"),
        instructions=INSTRUCTIONS,
        on_list_tools=partial(_list_tools, settings),
        on_call_tool=partial(_call_tool, settings),
    )
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_server = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        """Pass the client's messages to the SDK's server."""
        async with to_server:
            while message := await stdio.receive():
                # Only a response can still be malformed here, and a response needs no answer.
                with suppress(ValidationError):
                    parsed = types.jsonrpc_message_adapter.validate_python(message, by_name=False)
                    await to_server.send(SessionMessage(parsed))

    async def write() -> None:
        """Send the SDK's outgoing messages to the client."""
        async for each in from_server:
            await stdio.send(each.message.model_dump(mode="json", by_alias=True, exclude_unset=True))

    async with anyio.create_task_group() as tasks, outgoing:
        tasks.start_soon(read)
        tasks.start_soon(write)
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _list_tools(
    settings: Settings, ctx: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    """Answer `tools/list` with each tool's description, schemas and hints."""
    tools = [
        types.Tool(
            name=name,
            description=" ".join((tool.__doc__ or "").split()),
            input_schema=tool.input_schema(),
            output_schema=tool.output_schema(),
            annotations=types.ToolAnnotations(
                read_only_hint=not (tool.runs_tests and settings.no_sandbox), open_world_hint=tool.runs_tests
            ),
        )
        for name, tool in TOOLS.items()
    ]
    return types.ListToolsResult(tools=tools)


async def _call_tool(
    settings: Settings, ctx: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    """Answer `tools/call`: validate the arguments, run the tool, and return its text and data.

    Bad arguments and failures come back as error results. An unknown tool raises MCPError.
    """
    if not (tool := TOOLS.get(params.name)):
        raise MCPError(types.INVALID_PARAMS, f"There is no tool {params.name!r}. Tools: {', '.join(TOOLS)}.")
    try:
        call = tool.model_validate(params.arguments or {})
    except ValidationError as error:
        problems = "; ".join(f"`{each['loc'][0]}`: {each['msg']}" for each in error.errors())
        return _error(f"{problems}. The arguments are {', '.join(tool.model_fields)}.")
    try:
        output = await _run(call, settings, ctx)
    except (InputError, OSError) as error:
        return _error(f"{as_sentence(error)}\nNext: {tool.after_error}")
    return types.CallToolResult(
        content=[types.TextContent(text=output.text.encode(errors="replace").decode())],
        structured_content=json.loads(to_json(output.data)),
    )


async def _run(call: ToolCall, settings: Settings, ctx: ServerRequestContext[Any]) -> ToolOutput:
    """Run a tool in a thread and report its progress. If this task is cancelled, so is the tool."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str | None] = asyncio.Queue()

    def progress(text: str) -> None:
        """Queue a progress line from the tool's thread."""
        loop.call_soon_threadsafe(lines.put_nowait, progress_line(text))

    caller = Caller(settings, progress)
    work = loop.run_in_executor(None, call.run, caller)
    work.add_done_callback(lambda _: lines.put_nowait(None))
    try:
        line: str | None = "Starting"
        numbers = itertools.count()
        while line is not None:
            await ctx.session.report_progress(next(numbers), message=line)
            with anyio.move_on_after(HEARTBEAT_SECONDS):
                line = await lines.get()
        return work.result()
    finally:
        caller.cancel.set()
        work.cancel()


def _error(text: str) -> types.CallToolResult:
    """A tool result that reports an error. MCP puts it in the result, where the calling model reads it."""
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
