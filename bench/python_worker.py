"""Measure one async Python worker whose function returns at once, and print Markdown.

It needs the package of sdk/python, and `semel` on PATH or in SEMEL_BINARY.
"""

import asyncio
import http.client
import json
import multiprocessing
import os
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from semel import AsyncSemel
from semel.testing import DevServer

BACKLOG = 5000
PACED = 300
PACED_PER_SECOND = 50
SUBMITTERS = 16
TIME_LIMIT = 120
WORKER_TOKEN = "bench-worker-0123456789"


def work(url, pipe):
    """Say when the first call came, and at the end how often each was made."""
    semel = AsyncSemel(url, WORKER_TOKEN)
    calls = Counter()

    @semel.tool
    async def echo(n: int) -> int:
        if not calls:
            pipe.send(time.time())
        calls[n] += 1
        return n

    async def main():
        task = asyncio.create_task(semel.work())
        await asyncio.to_thread(pipe.recv)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    pipe.send(calls)


class Agent:
    """A bare HTTP client, so that the submitter takes little of the machine."""

    def __init__(self, dev):
        self._connection = http.client.HTTPConnection(urlsplit(dev["url"]).netloc, timeout=60)
        self._headers = {"Authorization": "Bearer " + dev["agent_token"]}

    def send(self, method, path, body=None):
        self._connection.request(method, path, body, self._headers)
        return json.load(self._connection.getresponse())

    def submit(self, n, query=""):
        intent = {"id": f"echo-{n}", "tool": "echo", "args": {"n": n}}
        return self.send("POST", "/v1/intents" + query, json.dumps(intent).encode())


def record_backlog(dev):
    def record(first):
        agent = Agent(dev)
        for n in range(first, BACKLOG, SUBMITTERS):
            agent.submit(n)

    with ThreadPoolExecutor(SUBMITTERS) as pool:
        list(pool.map(record, range(SUBMITTERS)))


def wait_for_backlog(agent):
    deadline = time.monotonic() + TIME_LIMIT
    while agent.send("GET", "/v1/intents?state=ready,running&limit=1")["items"]:
        if time.monotonic() > deadline:
            raise SystemExit(f"the backlog took more than {TIME_LIMIT} s")
        time.sleep(0.05)


def measure_latencies(agent):
    latencies = []
    for n in range(BACKLOG, BACKLOG + PACED):
        began = time.perf_counter()
        view = agent.submit(n, "?wait=30s&until=settled")
        latencies.append(time.perf_counter() - began)
        if view["state"] != "succeeded":
            raise SystemExit(f"{view['id']} is {view['state']}")
        time.sleep(max(1 / PACED_PER_SECOND - latencies[-1], 0))
    return latencies


def main():
    load = os.getloadavg()[0]
    with DevServer({"workers": {"bench": {"token": WORKER_TOKEN, "tools": ["echo"]}}}) as server:
        dev = json.loads((server.folder / ".semel" / "dev.json").read_text())
        record_backlog(dev)
        context = multiprocessing.get_context("spawn")
        pipe, theirs = context.Pipe()
        context.Process(target=work, args=(dev["url"], theirs), daemon=True).start()
        theirs.close()
        agent = Agent(dev)
        wait_for_backlog(agent)
        rate = BACKLOG / (time.time() - pipe.recv())
        latencies = measure_latencies(agent)
        pipe.send("stop")
        if pipe.recv() != Counter(range(BACKLOG + PACED)):
            raise SystemExit("some call was not made exactly once")
    percentiles = statistics.quantiles(latencies, n=100)
    print(f"On {os.cpu_count()} cores, with a load average of {load:.1f} at the start.\n")
    print("| | Measured | Aim |\n|---|--:|--:|")
    print(f"| Calls a second, from a backlog of {BACKLOG:,} | {rate:,.0f} | 500 |")
    print(f"| Median ms, from submitting to the result | {percentiles[49] * 1000:.1f} | 10 |")
    print(f"| 99th percentile, in ms | {percentiles[98] * 1000:.1f} | |")


if __name__ == "__main__":
    main()
