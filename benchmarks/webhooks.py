"""A flood of signed webhooks at a server that is busy with repairs, and many repairs at once.

    python -m benchmarks.webhooks [--redis] [--only flood|runs]

The server is a process of its own, with the real store, workers and logs. The repairs are the real jobs,
against the GitHub stand-in and a scripted model that takes a second a reply. The flood's deliveries are all
mentions; their job only moves each from its inbox to a journal, which is then compared with what was sent.
To set sandbox time aside, the runs that are timed against each other repair a repository with no tests.
"""

import argparse
import asyncio
import hmac
import json
import multiprocessing
import os
import random
import re
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from bot.cli import collect_garbage_rarely
from bot.config.logs import configure_logging
from bot.demo import sample
from bot.demo.github import StandIn
from bot.demo.harness import settings_for
from bot.demo.model import ScriptedModel, call, says
from bot.server import Server, listen, local_url, real_jobs, run_until_signal
from bot.store import open_store
from bot.store.records import Backlog
from tests.support.redis import RedisServer
from tests.support.serving import comment_payload
from tests.support.waiting import eventually

SPAWN = multiprocessing.get_context("spawn")
CONNECTIONS = 16
FLOODED = {9_000_000 + repo: f"flood/repo-{repo}" for repo in range(10)}
THREADS = [(repository, number) for repository in FLOODED for number in range(1, 51)]
# Most of a real payload is addresses that Remend does not read. These bring one to a usual 12 kB.
PADDING = {f"link_{n}_url": f"https://api.github.com/repos/flood/repo/issues/{n}{{/id}}" for n in range(150)}
NO_TEST = says("There are no tests.", call("submit_reproducer", command=None, summary="No test framework."))


class Tally:
    def __init__(self, *parts):
        self.real = real_jobs(*parts)

    def work(self, lease):
        if int(lease.thread.partition("#")[0]) not in FLOODED:
            return self.real.work(lease)
        items = lease.inbox()
        return lease.commit(take=items, append={lease.thread: [item.key for item in items]})


def serve_remend(settings, tell):
    collect_garbage_rarely()  # as `remend serve` does
    sys.stderr = (settings.data_dir.parent / "server.log").open("w")
    server = Server(settings, jobs=Tally)
    configure_logging(settings, server.redactor)
    run_until_signal(lambda: (server.start(), tell.send(server.url)), server.stop)


def serve_bare(secret, tell):
    async def webhook(request):
        expected = f"sha256={hmac.new(secret, await request.body(), 'sha256').hexdigest()}"
        good = hmac.compare_digest(request.headers["x-hub-signature-256"], expected)
        return JSONResponse({"result": "ignored"}, 202 if good else 401)

    listener = listen("127.0.0.1", 0)
    tell.send(local_url(listener))
    app = Starlette(routes=[Route("/webhook", webhook, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, server_header=False)).run(
        [listener]
    )


@contextmanager
def serving(target, argument):
    ours, theirs = SPAWN.Pipe()
    process = SPAWN.Process(target=target, args=(argument, theirs))
    process.start()
    theirs.close()
    try:
        yield ours.recv(), process.pid
    finally:
        process.terminate()
        process.join()


def deliveries(batch, count):
    """Numbered deliveries, of which a tenth repeat a recent one."""
    chance, numbers = random.Random(batch), []
    for number in range(count):
        numbers.append(chance.choice(numbers[-50:]) if number % 10 == 9 else number)
    return [(f"{batch}-{number}", number % len(THREADS)) for number in numbers]


def flood(url, secret, batch, count):
    """Returns the seconds in all, and each answer's seconds and status."""
    signed = []
    for repository, number in THREADS:
        payload = comment_payload(
            "@remend please fix this, and keep the old flag", number, FLOODED[repository]
        )
        payload["repository"]["id"] = repository
        body = json.dumps(payload | PADDING).encode()
        signature = hmac.new(secret, body, "sha256").hexdigest()
        head = f"Content-Length: {len(body)}\r\nX-Hub-Signature-256: sha256={signature}\r\n\r\n"
        signed.append(head.encode() + body)
    waiting, answers = iter(deliveries(batch, count)), []
    start = b"POST /webhook HTTP/1.1\r\nHost: remend\r\nX-GitHub-Event: issue_comment\r\nX-GitHub-Delivery: "

    async def send():
        reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        for guid, thread in waiting:
            began = time.perf_counter()
            writer.write(start + guid.encode() + b"\r\n" + signed[thread])
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            answers.append((time.perf_counter() - began, int(head.split()[1])))
        writer.close()

    async def send_all():
        began = time.perf_counter()
        await asyncio.gather(*(send() for _ in range(CONNECTIONS)))
        return time.perf_counter() - began

    return asyncio.run(send_all()), answers


def cpu_seconds(pid, of_children=False):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[13:15] if of_children else fields[11:13])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


class Rig:
    """The stand-in, the model and the server's process."""

    def __init__(self, stack, on_redis, with_tests):
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.github = stack.enter_context(StandIn(folder / "github"))
        self.model = stack.enter_context(ScriptedModel())
        self.secret = self.github.webhooks.secret.encode()
        settings = settings_for(
            self.github,
            folder,
            redis_url=stack.enter_context(RedisServer()).url if on_redis else None,
            model="openai/scripted",
            model_base_url=self.model.url,
            model_api_key="unused",
        )
        self.url, self.pid = stack.enter_context(serving(serve_remend, settings))
        self.store = stack.enter_context(closing(open_store(settings.data_dir, settings.redis_url)))
        self.github.webhooks.url = f"{self.url}/webhook"
        files = {path: text for path, text in sample.FILES.items() if with_tests or "test" not in path}
        self.repo = self.github.create_repo("acme/shop", files)
        self.enough = threading.Event()
        self.enough.set()
        self.script(sample.REPRODUCE if with_tests else NO_TEST)

    def script(self, reproducer):
        def search_first(asked):
            searched = asked.body["messages"][-1]["role"] == "tool"
            return sample.LOCATE if searched and self.enough.is_set() else next_search()

        self.model.script("reproducer", slowly(lambda asked: reproducer))
        self.model.script("context", slowly(search_first))
        self.model.script("patch", slowly(lambda asked: sample.PATCH))
        self.model.script("review", slowly(lambda asked: sample.APPROVE))

    def ask(self, count):
        with self.github.lock:
            issues = [self.repo.open_issue(sample.TITLE, sample.BODY) for _ in range(count)]
            for issue in issues:
                issue.comment("@remend fix this")
        self.github.webhooks.settle()

    def settle(self):
        self.github.webhooks.settle()
        eventually(lambda: self.store.backlog() == Backlog(0, 0, 0), 900)

    def time_repairs(self, count):
        pulls, began = len(self.repo.pulls), time.perf_counter()
        self.ask(count)
        eventually(lambda: len(self.repo.pulls) == pulls + count, 900)
        seconds = time.perf_counter() - began
        self.settle()
        return seconds


def slowly(line):
    return lambda asked: time.sleep(1) or line(asked)


def next_search():
    return says("I look further.", call("search_text", pattern=f"average|{time.monotonic_ns()}"))


def measure_flood(rig, count, repairs):
    rig.time_repairs(1)  # fills the caches
    asked = len(rig.model.requests)
    rig.enough.clear()  # the context agent goes on searching, so the repairs last as long as the flood
    rig.ask(repairs)
    eventually(lambda: len(rig.model.requests) >= asked + 3 * repairs, 900)
    with ProcessPoolExecutor(1, SPAWN) as sender, serving(serve_bare, rig.secret) as bare:

        def send(server, batch, count):
            cpu = cpu_seconds(server[1])
            seconds, answers = sender.submit(flood, server[0], rig.secret, batch, count).result()
            assert {status for _, status in answers} == {202}, "a delivery was refused"
            p99 = statistics.quantiles([taken for taken, _ in answers], n=100)[98]
            return count / seconds, 1000 * p99, 1000 * (cpu_seconds(server[1]) - cpu) / count

        remend = rig.url, rig.pid
        send(bare, "warm", 100)
        before, asked = send(bare, "a", count), len(rig.model.requests)
        ours, steps = send(remend, "a", count), len(rig.model.requests) - asked
        after = send(bare, "a", count)
        for name, figures in [("bare route, before", before), ("Remend", ours), ("bare route, after", after)]:
            print(f"{name:<20}", "{:.0f} a second, p99 {:.1f} ms, {:.2f} ms of CPU each".format(*figures))
        print(f"throughput: {2 * ours[0] / (before[0] + after[0]):.2f} of the bare route's (target 0.25)")
        rig.enough.set()
        rig.settle()
        print(
            f"meanwhile {repairs} repairs made {steps} model calls; {len(rig.repo.pulls) - 1} pull requests"
        )
        memory = megabytes(rig.pid)
        send(remend, "b", 10 * count)
        rig.settle()
        print(f"memory: {memory:.1f} MB, and {megabytes(rig.pid):.1f} MB after {10 * count} more")
    sent = {f"delivery:{guid}" for guid, _ in deliveries("a", count) + deliveries("b", 10 * count)}
    taken = [key for repository, number in THREADS for key in rig.store.journal(f"{repository}#{number}")]
    print(f"{len(sent)} distinct: {len(sent - set(taken))} lost, {len(taken) - len(set(taken))} doubled")


def measure_runs(rig, count):
    rig.time_repairs(1)  # fills the caches
    parts = {"server": (rig.pid, False), "its git and sandbox": (rig.pid, True)}
    parts |= {"stand-ins": (os.getpid(), False), "their git": (os.getpid(), True)}
    one = rig.time_repairs(1)
    before = {name: cpu_seconds(*part) for name, part in parts.items()}
    many = rig.time_repairs(count)
    print(f"1 run {one:.1f} s, {count} at once {many:.1f} s: {many / one:.2f} times (target 2)")
    used = [f"{name} {(cpu_seconds(*part) - before[name]) / count:.2f} s" for name, part in parts.items()]
    print("CPU for each run:", ", ".join(used))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--redis", action="store_true", help="start a redis-server, and use it as the store")
    parser.add_argument("--only", choices=["flood", "runs"])
    parser.add_argument("--deliveries", type=int, default=5000)
    parser.add_argument("--repairs", type=int, default=4, help="how many run during the flood")
    parser.add_argument("--runs", type=int, default=20, help="how many are timed against one")
    parser.add_argument("--with-tests", action="store_true", help="let those runs use the sandbox too")
    args = parser.parse_args()
    print(f"load average at the start: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    if args.only != "runs":
        with ExitStack() as stack:
            measure_flood(Rig(stack, args.redis, with_tests=True), args.deliveries, args.repairs)
    if args.only != "flood":
        with ExitStack() as stack:
            measure_runs(Rig(stack, args.redis, args.with_tests), args.runs)


if __name__ == "__main__":
    main()
