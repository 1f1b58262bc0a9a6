"""An editor with buffers, on the ACP SDK's own client."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import acp
from acp import schema


class AcpEditor:
    """It never saves a buffer, so a test can tell what went to the editor from what went to the disk."""

    def __init__(self, folder, has_files=True):
        self.folder = folder
        self.has_files = has_files
        self.buffers, self.updates, self.asked = {}, [], []
        self.decide = lambda: "allow_once"
        self.session = None

    @asynccontextmanager
    async def connected(self, command, env):
        """Start the agent, and open a session or load the one that this editor had."""
        async with acp.spawn_agent_process(self, *command, "acp", env=env) as (self.agent, self.process):
            files = schema.FileSystemCapabilities(read_text_file=True, write_text_file=True)
            capabilities = schema.ClientCapabilities(fs=files) if self.has_files else None
            await self.agent.initialize(acp.PROTOCOL_VERSION, client_capabilities=capabilities)
            self.updates = []
            if self.session:
                await self.agent.load_session(cwd=str(self.folder), session_id=self.session, mcp_servers=[])
            else:
                self.session = (await self.agent.new_session(cwd=str(self.folder), mcp_servers=[])).session_id
            await self.until(lambda: self.of_kind("available_commands_update"))
            yield self

    async def send(self, text, *attachments):
        """Returns the reason why the turn stopped."""
        self.updates = []
        blocks = [schema.TextContentBlock(text=text), *attachments]
        return (await self.agent.prompt(session_id=self.session, prompt=blocks)).stop_reason

    async def until(self, condition):
        async with asyncio.timeout(200):
            while not condition():
                await asyncio.sleep(0.02)

    def of_kind(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    @property
    def said(self):
        return "".join(chunk.content.text for chunk in self.of_kind("agent_message_chunk"))

    @property
    def steps(self):
        """The tool calls that are steps, by the step's id."""
        calls = {call.tool_call_id.partition("/")[2]: call for call in self.of_kind("tool_call")}
        return {step: call for step, call in calls.items() if "-" in step}

    @property
    def unfinished(self):
        calls = [each for each in self.updates if each.session_update.startswith("tool_call")]
        statuses = {call.tool_call_id: call.status for call in calls}
        return [name for name, status in statuses.items() if status not in ("completed", "failed")]

    # What the agent calls.

    async def session_update(self, update, **_):
        self.updates.append(update)

    async def request_permission(self, tool_call, options, **_):
        self.asked.append(tool_call)
        kind = self.decide()
        chosen = next(option.option_id for option in options if option.kind == kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    async def read_text_file(self, path, **_):
        assert self.has_files
        if (name := str(Path(path).relative_to(self.folder))) in self.buffers:
            return schema.ReadTextFileResponse(content=self.buffers[name])
        if not Path(path).exists():
            raise acp.RequestError.resource_not_found(path)
        return schema.ReadTextFileResponse(content=Path(path).read_text())

    async def write_text_file(self, path, content, **_):
        assert self.has_files
        self.buffers[str(Path(path).relative_to(self.folder))] = content
