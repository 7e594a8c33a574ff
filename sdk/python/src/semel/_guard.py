"""The guard: a worker for one call of its own agent."""

import contextlib
import hashlib
import inspect
import json
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from . import _answers, _api, _json
from ._errors import Amended, Conflict, NotFound, Replan, ResultLost, SemelError, Stopped, Waiting
from ._ids import Key, intent_id
from ._job import Answer, Job
from ._tool import Tool
from ._transport import BlockingTransport, Transport
from ._views import View

IdFunction = Callable[..., Key | tuple[Key, ...]]

DEFAULT_WAIT = 120.0
_MAX_CORRECTIONS = 100
_MIN_GAP = 0.05  # seconds between requests that bring no job
_PATIENCE_WHEN_INTERRUPTED = 1.0


@dataclass(frozen=True)
class Request:
    """One call of a guarded function."""

    id: str
    args: Mapping[str, Any]
    run: str | None
    local_values: Mapping[str, Any] = field(default_factory=dict)

    def ids(self) -> Iterator[str]:
        """A failed intent keeps its id, so each corrected call takes the next of these."""
        yield self.id
        for number in range(2, _MAX_CORRECTIONS + 1):
            yield f"{self.id}:{number}"


@dataclass
class Outcome:
    view: View
    succeeded: Job | None = None
    """The attempt that succeeded in this process, if one did."""
    error: BaseException | None = None


class Guard:
    def __init__(self, tool: Tool, id: IdFunction | None, wait: float) -> None:
        self.tool = tool
        self.has_id = id is not None
        self._id = None if id is None else by_name(id, tool)
        self._wait = wait
        self._declarations = _json.Encoded(_json.dumps({tool.name: tool.declaration}))
        self._unsent: dict[str, Answer] = {}

    def bind(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self.tool.add_defaults(self.tool.signature.bind(*args, **kwargs).arguments)

    def request(
        self,
        values: Mapping[str, Any],
        run: str | None,
        id_values: Mapping[str, Any] | None = None,
    ) -> Request:
        local = {name: values[name] for name in self.tool.local_names if name in values}
        args = self.tool.encode_arguments({k: v for k, v in values.items() if k not in local})
        if self._id:
            keys = self._id(id_values or values)
        else:
            # A model's own id for the call may be empty, constant, or new at each retry.
            text = json.dumps([run, args], sort_keys=True, default=str)
            keys = hashlib.sha256(text.encode()).hexdigest()[:32]
        id = intent_id(self.tool.name, *(keys if isinstance(keys, tuple) else (keys,)))
        return Request(id, args, run, local)

    async def call(self, transport: Transport, request: Request) -> Outcome:
        """Take the call as far as it can go now."""
        await self._send_answers(transport)
        for id in request.ids():
            try:
                return await self._drive(transport, replace(request, id=id))
            except Conflict as conflict:
                holder = await _get(transport, id)
                if holder and holder.next == "replan":
                    continue
                if holder and conflict.differs == ["run"]:
                    # The id names the action, and another run has asked for just the same.
                    return await self._drive(transport, replace(request, id=id, run=holder.run))
                conflict.holder = holder
                raise
        raise Conflict(f"{request.id} has failed {_MAX_CORRECTIONS} times: mend the cause")

    async def _drive(self, transport: Transport, request: Request) -> Outcome:
        intent = {"id": request.id, "tool": self.tool.name, "args": request.args}
        body = {"tools": self._declarations, "intent": _api.present({**intent, "run": request.run})}
        deadline = _api.deadline_after(self._wait)
        succeeded = None
        error = None
        while True:
            hold = max(_api.hold_until(deadline), 0.001)
            reply = await transport.request("POST", "/v1/guard", body, hold=hold)
            if fields := reply.body.get("job"):
                job = Job(self.tool, fields, reply.sent_at, request.local_values)
                answer = await self._run(transport, job)
                error = job.error or error
                if answer.get("verdict") == "succeeded":
                    succeeded = job
            elif reply.status == 200 or time.monotonic() >= deadline:
                return Outcome(View.model_validate(reply.body["view"]), succeeded, error)
            else:
                await transport.sleep(max(reply.sent_at.plus(_MIN_GAP).remaining(), 0))

    async def _run(self, transport: Transport, job: Job) -> Answer:
        answer = job.run_here() if isinstance(transport, BlockingTransport) else await job.run()
        self._unsent[answer["receipt"]] = answer
        if job.error is not None and not isinstance(job.error, Exception):
            with contextlib.suppress(SemelError):
                await self._send_answers(transport, _PATIENCE_WHEN_INTERRUPTED)
            raise job.error
        await self._send_answers(transport)
        return answer

    async def _send_answers(self, transport: Transport, patience: float | None = None) -> None:
        # An answer that cannot be sent now goes with the next call, and is still evidence then.
        for receipt in list(self._unsent):
            answer = self._unsent.pop(receipt, None)
            if answer is None:
                continue
            try:
                await _answers.deliver(transport, [answer], patience)
            except BaseException:
                self._unsent[receipt] = answer
                raise

    def result(self, outcome: Outcome) -> Any:
        """Return the result if the effect stands as it was asked for, and otherwise raise."""
        view = outcome.view
        if view.next == "wait":
            raise Waiting(view) from outcome.error
        if view.next == "replan":
            raise Replan(view) from outcome.error
        if view.next != "use_result" or view.undone:
            raise Stopped(view) from outcome.error
        if view.amended:
            raise Amended(view)
        if outcome.succeeded:
            return outcome.succeeded.value
        if self.tool.returns_nothing:
            return None
        if view.result_truncated or view.pruned:
            raise ResultLost(view)
        try:
            return self.tool.decode_result(view.result)
        except LookupError:
            raise ResultLost(view) from None


def by_name(function: Callable[..., Any], tool: Tool) -> Callable[[Mapping[str, Any]], Any]:
    """Let a function take just those of the tool's arguments that it names, or all in order."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return lambda values: function(**values)
    if parameters.keys() <= tool.signature.parameters.keys():
        return lambda values: function(**{name: values[name] for name in parameters})
    try:
        inspect.signature(function).bind(*tool.names)
    except TypeError:
        names = ", ".join(tool.names)
        raise TypeError(f"id and run take arguments of {tool.name}, which are {names}") from None
    return lambda values: function(*(values[name] for name in tool.names))


async def find(transport: Transport, request: Request) -> View | None:
    """Return a call's intent, unless it has none or was refused. Nothing is recorded."""
    for id in request.ids():
        view = await _get(transport, id)
        if view is None or view.next != "replan":
            return view if view and _is_same_call(view, request) else None
    return None


def _is_same_call(view: View, request: Request) -> bool:
    def unchanged(args: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in args.items() if name not in view.amended}

    return unchanged(view.args or {}) == unchanged(request.args)


async def _get(transport: Transport, id: str) -> View | None:
    try:
        return await _api.get(transport, View, _api.path("intents", id))
    except NotFound:
        return None
