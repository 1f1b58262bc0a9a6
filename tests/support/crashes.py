"""Workers that die."""

import json
import threading

from bot import jobs
from bot.store import Lease, LeaseLost


class Reaper:
    """Kills a thread's worker, once at each point that it reaches. Nothing that it does afterwards counts."""

    def __init__(self, monkeypatch, moment):
        self.part, self.points, self.holder, self.dead = 0, [], None, set()
        self.aftermath, self.lock = lambda: None, threading.Lock()
        commit, work = Lease.commit, jobs.Jobs.work

        def mortal_work(job, lease):
            self.holder = lease if "#" in lease.thread else self.holder
            work(job, lease)

        def mortal_commit(lease, **change):
            entries = [json.loads(entry) for run in change.get("append", {}).values() for entry in run]
            point = [(entry["kind"], entry.get("id") or entry.get("step")) for entry in entries]
            point = point or sorted(change)
            fatal = lease is self.holder and point != [("attempt", None)]
            if fatal and moment == "before":
                self.strike(point)
            if lease not in self.dead:
                commit(lease, **change)
            if fatal and moment == "after":
                self.strike(point)
            if lease in self.dead:
                raise LeaseLost("killed")

        monkeypatch.setattr(jobs.Jobs, "work", mortal_work)
        monkeypatch.setattr(Lease, "commit", mortal_commit)

    def strike(self, point):
        with self.lock:
            if (self.part, point) not in self.points and self.holder not in self.dead:
                self.points.append((self.part, point))
                self.dead.add(self.holder)
                self.holder.abandon()
                self.aftermath()

    def next_part(self):
        self.part += 1
