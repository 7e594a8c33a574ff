"""Running one job, and turning what came of it into an answer."""

import asyncio
import concurrent.futures
import contextvars
import functools
import inspect
import logging
import math
import os
import re
import threading
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from . import _json
from ._call import (
    Absent,
    Call,
    Deadline,
    Failed,
    Fatal,
    Found,
    Pending,
    Refused,
    Transient,
    running_call,
)
from ._tool import Tool, describe_invalid
from ._transport import run_blocking

logger = logging.getLogger("semel")

Answer = dict[str, Any]

_MAX_DETAIL = 2000
_MAX_REFERENCE = 200
_MAX_RESULT_BYTES = 4 << 20  # Semel keeps the first 1 MiB
_MAX_RETRY_AFTER = 365 * 24 * 3600
_SECRET_NAME = re.compile("key|token|secret|password", re.IGNORECASE)
_MIN_SECRET_LENGTH = 8
_TIMEOUTS = (TimeoutError, asyncio.TimeoutError, concurrent.futures.TimeoutError)

# The key of each attempt whose function is running in this process, by its receipt.
_running_keys: dict[str, str] = {}


class Job:
    """An attempt or a lookup. Running it raises nothing: `error` holds what the function raised."""

    def __init__(
        self,
        tool: Tool,
        fields: Mapping[str, Any],
        asked_at: Deadline,
        local_values: Mapping[str, Any] | None = None,
    ) -> None:
        self._tool = tool
        self._receipt = fields["receipt"]
        self._args = fields.get("args") or {}
        self._deadline = asked_at.plus(fields["deadline_ms"] / 1000)
        self._is_lookup = fields["kind"] == "lookup"
        self._local_values = {} if self._is_lookup else local_values or {}
        self._function: Callable[..., Any] | None = None
        is_own = fields["tool"] == tool.name
        if is_own and fields["kind"] == "attempt":
            self._function = tool.function
        elif is_own and self._is_lookup and tool.lookup:
            self._function = tool.lookup.function
        self.call = Call(
            id=fields["id"],
            tool=fields["tool"],
            agent=fields["agent"],
            run=fields.get("run"),
            key=fields["key"],
            attempt=fields.get("attempt", 0),
            reference=fields.get("reference"),
            traceparent=fields.get("traceparent"),
            _deadline=self._deadline,
        )
        self.value: Any = None
        self.error: BaseException | None = None

    def run_here(self) -> Answer:
        """Run the function in this thread."""
        return run_blocking(self._run(can_await=False))

    async def run(self) -> Answer:
        """Run an async function in this task, and any other in a thread of its own.

        A thread cannot be stopped. So cancelling this raises then, and gives no answer:
        an answer would tell Semel that the attempt has ended while it may still be under way.
        """
        if inspect.iscoroutinefunction(self._function):
            return await self._run(can_await=True)
        answer: concurrent.futures.Future[Answer] = concurrent.futures.Future()
        answer.set_running_or_notify_cancel()
        context = contextvars.copy_context()

        def run_in_thread() -> None:
            try:
                answer.set_result(context.run(self.run_here))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=run_in_thread, daemon=True).start()
        return await asyncio.wrap_future(answer)

    def decline(self, verdict: str, detail: str) -> Answer:
        """Answer for a function that was never called."""
        return self._answer(verdict, "inconclusive", detail=detail, not_sent=True)

    async def _run(self, can_await: bool) -> Answer:
        if self._function is None:
            return self.decline("fatal", "the code has no function for this job")
        try:
            values = self._tool.decode_arguments(self._args)
        except ValidationError as error:
            return self.decline("semantic", f"invalid arguments: {describe_invalid(error)}")
        except BaseException as error:
            self.error = error
            return self.decline("transient", f"checking the arguments raised {_locate(error)}")
        previous = running_call.set(self.call)
        is_early = self._is_lookup and self.call.key in _running_keys.copy().values()
        if not self._is_lookup:
            _running_keys[self._receipt] = self.call.key
        try:
            if self._deadline.remaining() <= 0:
                return self.decline("transient", "its deadline passed before it could start")
            value = self._function(**values, **self._local_values)
            while can_await and inspect.isawaitable(value):
                value = await value
        except BaseException as error:
            self.error = error
            return self._answer_error(error)
        finally:
            _running_keys.pop(self._receipt, None)
            running_call.reset(previous)
        if is_early and isinstance(value, Absent):
            # Semel takes an attempt to have ended at its deadline, but nothing stops a function.
            return self._doubt("the lookup saw nothing, but an attempt is still running")
        self.value = value
        return self._answer_lookup(value) if self._is_lookup else self._answer_attempt(value)

    def _answer_attempt(self, value: object) -> Answer:
        if _is_lazy(value) or _holds_future(value):
            if inspect.iscoroutine(value):
                value.close()
            return self._doubt("it returned unfinished work: finish it, or await it in `async def`")
        if isinstance(value, Pending):
            return self._answer("pending", "", reference=value.reference)
        if isinstance(value, Found):
            self.value = value.result
            return self._answer("succeeded", "", value.reference, **_encode_result(value.result))
        if isinstance(value, BaseException | Failed | Absent):
            return self._doubt(f"it returned {type(value).__name__}: raise Refused to refuse")
        return self._answer("succeeded", "", **_encode_result(value))

    def _answer_lookup(self, value: object) -> Answer:
        if isinstance(value, Found):
            counted = {"count": value.count} if isinstance(value.count, int) else {}
            result = _encode_result(value.result)
            return self._answer("", "found", value.reference, **counted, **result)
        if isinstance(value, Pending):
            return self._answer("", "pending", value.reference)
        if isinstance(value, Failed):
            return self._answer("", "failed", value.reference, detail=value.detail)
        if isinstance(value, Absent):
            return self._answer("", "absent")
        return self._doubt("the lookup must return Found(), Pending(), Failed() or Absent()")

    def _answer_error(self, error: BaseException) -> Answer:
        # A mark that answers a cancellation or a timeout cannot know what the provider did.
        context = error.__context__
        is_late_retry = isinstance(error, Transient) and self._deadline.remaining() <= 0
        if isinstance(error, Refused | Fatal | Transient) and context is not None:
            if not isinstance(context, Exception):
                self.error = error = context
            elif isinstance(context, _TIMEOUTS) or is_late_retry:
                error = context
        if isinstance(error, Refused):
            return self._answer("semantic", "inconclusive", detail=error)
        if isinstance(error, Fatal):
            return self._answer("fatal", "inconclusive", detail=error)
        if isinstance(error, Transient):
            answer = self._answer("transient", "inconclusive", detail=error)
            if isinstance(error.retry_after, int | float) and error.retry_after > 0:
                seconds = min(error.retry_after, _MAX_RETRY_AFTER)
                answer["retry_after_ms"] = math.ceil(seconds * 1000)
            return answer
        return self._doubt(f"it raised {_locate(error)}")

    def _doubt(self, detail: str) -> Answer:
        logger.warning("%s of %r is in doubt: %s", self.call.tool, self.call.id, detail)
        return self._answer("unknown", "inconclusive", detail=detail)

    def _answer(
        self, verdict: str, finding: str, reference: object = None, detail: object = "", **more: Any
    ) -> Answer:
        answer = {"receipt": self._receipt, **more}
        answer.update({"finding": finding} if self._is_lookup else {"verdict": verdict})
        name = str(reference or self.call.reference or "")
        if name and len(name) <= _MAX_REFERENCE and name.isprintable():
            answer["reference"] = name
        if text := str(detail):
            answer["detail"] = _remove_secrets(text)[:_MAX_DETAIL].encode(errors="replace").decode()
        return answer


def _is_lazy(value: object) -> bool:
    """Report whether a value does its work only when it is read or called."""
    is_generator = inspect.isgenerator(value) or inspect.isasyncgen(value)
    return is_generator or inspect.isfunction(value) or isinstance(value, map | functools.partial)


def _holds_future(value: object) -> bool:
    """Report whether a value, or anything in its dicts and lists, has yet to be waited for."""
    unread = [value]
    seen: set[int] = set()
    while unread:
        item = unread.pop()
        if isinstance(item, dict | list | tuple):
            if id(item) not in seen:
                seen.add(id(item))
                unread.extend(item.values() if isinstance(item, dict) else item)
        elif inspect.isawaitable(item) or isinstance(item, concurrent.futures.Future):
            return True
    return False


def _encode_result(value: object) -> dict[str, Any]:
    try:
        text = _json.dumps(value)
        if len(text.encode()) <= _MAX_RESULT_BYTES:
            return {"result": _json.Encoded(text)}
    except Exception as error:  # The effect has happened, whatever the result's own code raises.
        logger.warning("a %s cannot be stored as JSON: %s", type(value).__name__, _locate(error))
    return {"result_truncated": True}


def _locate(error: BaseException) -> str:
    """Name an exception's class and place. Its text may quote a request, and so a credential."""
    frames = list(traceback.walk_tb(error.__traceback__))[1:]
    places = [
        f"{os.path.basename(frame.f_code.co_filename)}:{line}"
        for frame, line in frames[:1] + frames[1:][-1:]
    ]
    name = type(error).__name__
    return f"{name} at {', from '.join(places)}" if places else name


def _remove_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if len(value) >= _MIN_SECRET_LENGTH and _SECRET_NAME.search(name):
            text = text.replace(value, "[secret]")
    return text
