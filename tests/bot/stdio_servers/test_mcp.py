"""`remend mcp` as a subprocess, driven by the MCP SDK's client."""

import asyncio

import pytest
from mcp import Client, MCPError, StdioServerParameters

from bot.demo import sample
from tests.support import ci
from tests.support.processes import Sleeper
from tests.support.waiting import eventually

FIXED = sample.RATINGS.replace("    return round", "    if not values:\n        return 0.0\n    return round")


@pytest.fixture
def server(user, remend, env):
    return StdioServerParameters(command=remend[0], args=[*remend[1:], "mcp"], env=env, cwd=user.folder)


@pytest.mark.slow
def test_each_verdict_says_what_to_do_until_the_fix_is_proven(user, server):
    progress = []

    async def note(number, total, message):
        progress.append(message)

    async def converse():
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments, progress_callback=note)
                assert not result.is_error, result.content
                assert result.structured_content["next_step"][:30] in result.content[0].text
                return result.structured_content

            user.write({"tests/test_no_reviews.py": sample.NEW_TEST})
            found = await call("locate", issue=f"{sample.TITLE}\n{sample.BODY}")
            paths = [file["path"] for file in found["files"]]
            assert set(paths[:2]) == {"shop/ratings.py", "tests/test_no_reviews.py"}

            refused = await call("verify")
            assert refused["outcome"] == "unverified" and "call `verify` again" in refused["next_step"]
            user.write({"shop/ratings.py": FIXED})
            progress.clear()
            proven = await call("verify", repo=str(user.folder), base="main")
            assert (proven["outcome"], len(proven["evidence"]["tests"])) == ("verified", 1)
            assert len(set(progress)) > 1

            user.commit({})
            user.commit({"shop/ratings.py": ci.BROKEN})
            user.write({"build.log": ci.failed().log})
            triage = await call("triage", path="build.log")
            assert triage["fixable"] and triage["failures"][0]["path"] == "tests/test_ratings.py"
            assert "Do not change the code" in (await call("triage", log=ci.OFFLINE.log))["next_step"]
            assert (await call("bisect", test=ci.COMMAND))["culprit"] == user.git("rev-parse", "HEAD").strip()

    asyncio.run(converse())


def test_errors_name_their_cause_and_a_cancelled_call_stops_its_tests(server, tmp_path):
    sleeper = Sleeper()

    async def converse():
        async with Client(server, mode="legacy") as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert list(tools) == ["verify", "bisect", "locate", "triage"]
            assert set(tools["verify"].input_schema["properties"]) == {"repo", "base", "head"}
            for tool, arguments, cause in [
                ("verify", {"repo": str(tmp_path)}, "not a git repository"),
                ("verify", {}, "no change"),
                ("verify", {"no_sandbox": True}, "`no_sandbox`: Extra inputs are not permitted"),
                ("verify", {"base": "--output=x"}, "has no commit"),
                ("locate", {"issue": " "}, "`issue`"),
                ("triage", {}, "either `log` or `path`"),
                ("triage", {"path": "/no/such/build.log"}, "neither in the repository"),
            ]:
                result = await client.call_tool(tool, arguments)
                assert result.is_error and cause in result.content[0].text
            with pytest.raises(MCPError, match="no tool 'fix'"):
                await client.call_tool("fix")

            call = asyncio.create_task(client.call_tool("bisect", {"test": sleeper.command}))
            await asyncio.to_thread(eventually, sleeper.is_running, 200)
            assert not (await client.call_tool("triage", {"log": ci.failed().log})).is_error
            call.cancel()
            await asyncio.to_thread(eventually, lambda: not sleeper.is_running())
            assert (await client.list_tools()).tools

    asyncio.run(converse())
