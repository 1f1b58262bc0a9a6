"""The operator's page with many stored runs, and webhooks while run pages are open.

    python -m benchmarks.pages [--redis] [--only home|open]

Each figure is a ratio between two servers, each a process with a store of its own. They are timed in turns,
in the order ABBA, so that other load on the machine falls on both alike.

The open pages ask as the pages' script does. Some show runs at rest, and the others show runs that gain a
step every five seconds, in both stores. The webhooks are those of `benchmarks.webhooks`.
"""

import argparse
import asyncio
import json
import os
import random
import re
import statistics
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import httpx

from agents.journal import Run
from benchmarks.webhooks import SPAWN, cpu_seconds, flood, serve_remend, serving
from bot.demo.github import StandIn
from bot.demo.harness import settings_for
from bot.monitoring.overview import PAGE_SIZE
from bot.monitoring.run_summaries import GitHubDelivery, run_row
from bot.store import open_store
from bot.store.records import DAY, ThreadUpdate
from bot.web.access import run_token
from tests.support.redis import RedisServer
from tests.support.runs import Story, verified
from tests.support.waiting import eventually

SECRET = "the-benchmarks-secret"
PAGES = 50
PAUSE_SECONDS = 2  # as in page.js
STEP_SECONDS = 5
QUIET_SECONDS = 30


class Site:
    def __init__(self, stack, github, on_redis):
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(RedisServer()) if on_redis else None
        settings = settings_for(github, folder, redis_url=redis and redis.url, operator_secret=SECRET)
        self.url, self.pid = stack.enter_context(serving(serve_remend, settings))
        self.store = stack.enter_context(closing(open_store(settings.data_dir, settings.redis_url)))


def in_turns(sites, rounds):
    for _ in range(rounds):
        yield from (*sites, *reversed(sites))


def fill(store, count):
    """Whole journals, over 80 days. Half are in one repository, and each other repository has fifty."""
    runs = [verified().run, Story().locate().end("failed").run]
    journals = [[entry.model_dump_json() for entry in run.entries[1:]] for run in runs]
    for number in range(count):
        name, kind = f"acme/repo-{number // 100}" if number % 2 else "acme/large", number % 3 == 0
        at = time.time() - 80 * DAY * (count - number) / count
        task = runs[kind].task.model_copy(update={"run": f"{number:012x}", "at": at})
        github = GitHubDelivery(
            repository=name, repository_url=f"https://github.com/{name}", state="idle", number=1
        )
        row = run_row(Run(task).after(runs[kind].entries[1:]), github)
        claim = store.claim(f"{number // 100 + 1 if number % 2 else 0}#{number}", 60)
        store.apply(
            claim, 1, ThreadUpdate(append={task.run: [task.model_dump_json(), *journals[kind]]}, rows=[row])
        )
        store.release(claim, None, 0)


def measure_home(sites, sizes, rounds):
    for site, size in zip(sites, sizes, strict=True):
        fill(site.store, size)
    queries = {
        "first page": lambda size: {},
        "by repository": lambda size: {"repository": "acme/large"},
        "by outcome": lambda size: {"outcome": "failed"},
        "by both": lambda size: {"repository": "acme/large", "outcome": "verified"},
        "last page": lambda size: {"page": size // PAGE_SIZE},
    }
    with httpx.Client(trust_env=False, timeout=60) as client:
        for name, query in queries.items():
            times = {site: [] for site in sites}
            for site in in_turns(sites, rounds):
                params, began = {"token": SECRET} | query(sizes[sites.index(site)]), time.perf_counter()
                page = client.get(f"{site.url}/runs", params=params)
                times[site].append(1000 * (time.perf_counter() - began))
                assert page.text.count('<tr id="run-') == PAGE_SIZE
            few, many = map(statistics.median, times.values())
            print(f"{name:<14} {few:5.1f} ms and {many:5.1f} ms: {many / few:.2f} times (target 2)")


def keep_open(url, paths, answers, updates):
    """On plain sockets, so that the readers take little of the processor that the servers need."""

    async def read(path):
        reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        writer.write(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        text = (await reader.read()).decode()
        writer.close()
        assert text.startswith("HTTP/1.1 200"), text[:100]
        answers.value += 1
        return text

    async def follow(path):
        await asyncio.sleep(random.uniform(0, PAUSE_SECONDS))
        seen, shown = re.search(r'data-seen="(\d+)" data-shown="(\w+)"', await read(path)).groups()
        while True:
            stream = await read(f"{path.replace('?', '/events?')}&after={seen}&shown={shown}")
            for number, data in re.findall(r"id: (\d+)\nevent: update\ndata: (.*)", stream):
                seen, shown = number, json.loads(data)["shown"]
                updates.value += 1
            await asyncio.sleep(PAUSE_SECONDS)

    async def follow_all():
        await asyncio.gather(*map(follow, paths))

    asyncio.run(follow_all())


def add_steps(stories, sites, stopped):
    while stories:
        for story in stories:
            story.step("patch", "I read on.", ("read_file", {"path": "stats.py"}, "a line of code\n" * 100))
            for site in sites:
                story.save(site.store)
            if stopped.wait(STEP_SECONDS / len(stories)):
                return


def measure_open(stack, sites, secret, working, rounds, burst):
    stories = [
        Story(run=f"{n:012x}").locate() if n < working else verified(run=f"{n:012x}") for n in range(PAGES)
    ]
    for site in sites:
        for story in stories:
            story.save(site.store)
    paths = [f"/runs/{story.run.id}?token={run_token(SECRET, story.run.id)}" for story in stories]
    answers, updates, stopped = SPAWN.Value("i"), SPAWN.Value("i"), threading.Event()
    readers = SPAWN.Process(target=keep_open, args=(sites[1].url, paths, answers, updates))
    readers.start()
    stack.callback(readers.terminate)
    writer = threading.Thread(target=add_steps, args=(stories[:working], sites, stopped))
    writer.start()
    stack.callback(lambda: (stopped.set(), writer.join()))
    sender = stack.enter_context(ProcessPoolExecutor(1, SPAWN))
    while answers.value < PAGES and readers.is_alive():
        for site in sites:
            sender.submit(flood, site.url, secret, f"warm-{time.time()}", burst).result()
    print(f"with no webhook, the pages take {100 * share_of_a_core(sites):.1f}% of a core")
    bursts, waits = {site: [] for site in sites}, {site: [] for site in sites}
    for batch, site in enumerate(in_turns(sites, rounds)):
        seconds, answered = sender.submit(flood, site.url, secret, str(batch), burst).result()
        assert {status for _, status in answered} == {202}
        bursts[site].append(seconds)
        waits[site] += [1000 * taken for taken, _ in answered]
    assert readers.is_alive()
    for name, site in zip(("no page", f"{PAGES} pages, {working} at work"), sites, strict=True):
        cuts, rate = statistics.quantiles(waits[site], n=100), len(waits[site]) / sum(bursts[site])
        print(f"{name:<22} {rate:.0f} a second, median {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms")
    print(f"the pages got {answers.value} answers and {updates.value} updates")
    pairs = list(zip(*bursts.values(), strict=True))
    low, *_, high = statistics.quantiles(
        (ratio(random.choices(pairs, k=len(pairs))) for _ in range(2000)), n=40
    )
    print(f"webhooks take {ratio(pairs):.3f} times as long (95%: {low:.2f} to {high:.2f}; target 1.1)")


def share_of_a_core(sites):
    """Webhooks can use one core, so this is what pages can take from them. Other load hardly changes it."""
    eventually(lambda: not any(site.store.backlog().items for site in sites), 600)
    before = [cpu_seconds(site.pid) for site in sites]
    time.sleep(QUIET_SECONDS)
    without, with_pages = (cpu_seconds(site.pid) - used for site, used in zip(sites, before, strict=True))
    return (with_pages - without) / QUIET_SECONDS


def ratio(pairs):
    return sum(second for _, second in pairs) / sum(first for first, _ in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--redis", action="store_true", help="start redis-servers, and use them as the stores"
    )
    parser.add_argument("--only", choices=["home", "open"])
    parser.add_argument("--runs", type=int, default=20_000, help="how many stored runs are timed against 200")
    parser.add_argument(
        "--working", type=int, default=20, help="how many of the open pages show a run at work"
    )
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--burst", type=int, default=300, help="webhooks in each turn")
    args = parser.parse_args()
    for part in [args.only] if args.only else ["home", "open"]:
        with ExitStack() as stack:
            github = stack.enter_context(StandIn(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
            sites = [Site(stack, github, args.redis) for _ in range(2)]
            if part == "home":
                measure_home(sites, (200, args.runs), args.rounds)
            else:
                secret = github.webhooks.secret.encode()
                measure_open(stack, sites, secret, args.working, args.rounds, args.burst)
            print(f"load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
