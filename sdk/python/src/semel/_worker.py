"""The worker: it pulls jobs, runs them, and answers."""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Iterator, Mapping

from . import _answers, _json
from ._errors import SemelError, Unavailable
from ._job import Answer, Job, logger
from ._tool import Tool
from ._transport import AsyncTransport

_MAX_JOBS = 256  # in one request
_HOLD = 1.0  # seconds that a request for work waits, and so how long it can delay a stop
_PAUSE = 0.5  # seconds between tries while Semel is away
_GRACE = 5.0  # seconds that a stopping worker gives its calls, and then again its answers
_PASSING = ("unavailable", "internal", "bad_reply")


class Worker:
    def __init__(
        self, transport: AsyncTransport, tools: Mapping[str, Tool], concurrency: int
    ) -> None:
        if not tools:
            raise ValueError("there is nothing to run: declare a function with @semel.tool first")
        if concurrency < 1:
            raise ValueError("concurrency must be at least 1")
        self._transport = transport
        self._tools = dict(tools)
        self._declarations = _json.Encoded(
            _json.dumps({name: tool.declaration for name, tool in tools.items()})
        )
        self._concurrency = concurrency
        self._running: set[asyncio.Task[None]] = set()
        self._unsent: list[Answer] = []
        self._has_room = asyncio.Event()
        self._has_answers = asyncio.Event()
        self._all_sent = asyncio.Event()
        self._all_sent.set()
        self._stopping = False

    async def run(self) -> None:
        """Work until this is cancelled, or until Semel refuses the token or a declaration."""
        sender = asyncio.create_task(self._send_answers())
        puller = asyncio.create_task(self._pull_jobs())
        try:
            done, _ = await asyncio.wait([puller, sender], return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            try:
                await self._drain(puller)
            finally:
                tasks = [puller, sender, *self._running]
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def run_until(self, stop: threading.Event) -> None:
        work = asyncio.create_task(self.run())
        while not stop.is_set() and not work.done():
            await asyncio.wait([work], timeout=0.1)
        work.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await work

    async def _drain(self, puller: asyncio.Task[None]) -> None:
        # The last request is left to end, because a job in a reply that nobody reads is a doubt.
        self._stopping = True
        self._has_room.set()
        await asyncio.wait([puller, *self._running], timeout=_GRACE)
        unfinished = list(self._running)
        for task in unfinished:
            task.cancel()
        if unfinished:
            await asyncio.wait(unfinished, timeout=1)
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._all_sent.wait(), _GRACE)
        if self._unsent:
            logger.error("%d answers were not sent, so their calls are in doubt", len(self._unsent))

    async def _pull_jobs(self) -> None:
        is_away = False
        while not self._stopping:
            # Answers that pile up hold new work back, which bounds them.
            room = self._concurrency - len(self._running)
            if room <= 0 or len(self._unsent) > max(self._concurrency, _MAX_JOBS):
                self._has_room.clear()
                await self._has_room.wait()
                continue
            body = {"tools": self._declarations, "most": min(room, _MAX_JOBS)}
            try:
                reply = await self._transport.request(
                    "POST", "/v1/work", body, hold=_HOLD, patience=0
                )
            except SemelError as error:
                if error.code not in _PASSING:
                    raise
                if not is_away:
                    logger.warning("cannot ask for work, and will keep trying: %s", error)
                is_away = True
                await asyncio.sleep(_PAUSE)
                continue
            is_away = False
            for fields in reply.body["jobs"] or ():
                self._start(Job(self._tools[fields["tool"]], fields, reply.sent_at))
            await asyncio.sleep(0)  # The jobs start before the next request is made.

    def _start(self, job: Job) -> None:
        if self._stopping:
            self._queue(job.decline("transient", "the worker was stopping"))
            return
        task = asyncio.create_task(self._run_job(job))
        self._running.add(task)
        task.add_done_callback(self._release)

    async def _run_job(self, job: Job) -> None:
        self._queue(await job.run())

    def _release(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        self._has_room.set()

    def _queue(self, answer: Answer) -> None:
        self._unsent.append(answer)
        self._all_sent.clear()
        self._has_answers.set()

    async def _send_answers(self) -> None:
        while True:
            await self._has_answers.wait()
            batch = _answers.first_batch(self._unsent)
            try:
                await _answers.deliver(self._transport, batch)
            except SemelError as error:
                if not isinstance(error, Unavailable):
                    logger.warning("cannot answer, and will keep trying: %s", error)
                await asyncio.sleep(_PAUSE)
                continue
            del self._unsent[: len(batch)]
            self._has_room.set()
            if not self._unsent:
                self._has_answers.clear()
                self._all_sent.set()


@contextlib.contextmanager
def stop_on_signals(stop: threading.Event) -> Iterator[None]:
    """Have the first SIGINT or SIGTERM set `stop`. The next does what it did before."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        restore()
        stop.set()

    for number in previous:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        restore()
