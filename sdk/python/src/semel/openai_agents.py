"""Semel for the OpenAI Agents SDK. Use `protect` in place of `@function_tool`.

The SDK can pause a run only before a tool is invoked, and Semel knows whether a call must wait
only once it has tried. So the call is made in `needs_approval`, and invoking the tool reads
the outcome. The SDK's decision never grants anything: it only wakes the call, or cancels it.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_origin

from agents import (
    Agent,
    AgentBase,
    FunctionTool,
    RunContextWrapper,
    Runner,
    RunResult,
    RunState,
    ToolApprovalItem,
    UserError,
    get_current_trace,
)
from agents.function_schema import function_schema
from agents.tool_context import ToolContext
from pydantic import ValidationError

from . import _adapter, _api, _json
from ._client import BaseSemel
from ._guard import DEFAULT_WAIT, Guard, IdFunction, Request
from ._tool import Tool, ToolOptions, describe_invalid
from ._transport import run_blocking

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["protect", "resume"]

# The SDK tells no tool of a rejection, and its table of approvals is the one part of a saved run
# that a tool can write. So each paused call is noted there, as an approval for this made-up tool.
_NOTES = "semel:paused"


def protect(
    semel: BaseSemel,
    *,
    id: IdFunction | None = None,
    run: Callable[[Any], str] | None = None,
    wait: float = DEFAULT_WAIT,
    strict_mode: bool = True,
    **options: Unpack[ToolOptions],
) -> Callable[[Callable[..., Any]], FunctionTool]:
    """Make a function a tool that takes effect at most once.

    `id` names the action by its arguments, and `run` names the task by the run's context.
    Give either, or both. A call that is not settled becomes one of the run's interruptions.
    """
    if id is None and run is None:
        raise TypeError("give id=, a function of the arguments, or run=, one of the context")

    def wrap(function: Callable[..., Any]) -> FunctionTool:
        guard = Guard(Tool(function, options, _is_context), id, wait)
        return _ProtectedTool(semel, guard, run, strict_mode).tool

    return wrap


async def resume(
    semel: BaseSemel,
    agent: Agent[Any],
    state: RunState[Any],
    *,
    timeout: float | None = None,
    **run_options: Any,
) -> RunResult:
    """Run on as the protected calls settle, and return the last result of `Runner.run`.

    That still has interruptions if they are another tool's, or if `timeout` seconds have passed.
    """
    deadline = _api.deadline_after(timeout)
    await _cancel_and_wake_rejected(semel, state)
    while True:
        paused = _undecided(state)
        if paused:
            # Another interruption has been decided, or needs the caller, so it must not wait.
            is_all = len(paused) == len(state.get_interruptions())
            until = deadline if is_all else 0
            ready = await _api.first_actionable(semel._async, list(paused.values()), until)
            for item, intent in paused.items():
                if intent in ready:
                    state.approve(item)
        result = await Runner.run(agent, state, **run_options)
        state = result.to_state()
        paused = _undecided(state)
        needs_caller = len(paused) < len(_without_decision(state))
        if not paused or needs_caller or _api.hold_until(deadline) <= 0:
            return result


@dataclass(frozen=True)
class _Note:
    tool: str
    call_id: str
    intent: str
    request: Request

    def write(self, context: RunContextWrapper[Any]) -> None:
        if self._encode() not in _texts(context):
            _texts(context).append(self._encode())

    def erase(self, context: RunContextWrapper[Any]) -> None:
        _texts(context).remove(self._encode())

    def _encode(self) -> str:
        request = self.request
        fields = [self.tool, self.call_id, self.intent, request.id, request.args, request.run]
        return _json.dumps(fields)

    @classmethod
    def read_all(cls, context: RunContextWrapper[Any]) -> list[_Note]:
        rows = map(_json.loads, _texts(context))
        return [cls(row[0], row[1], row[2], Request(*row[3:])) for row in rows]

    @classmethod
    def rejected(cls, context: RunContextWrapper[Any]) -> list[_Note]:
        return [
            note
            for note in cls.read_all(context)
            if context.is_tool_approved(note.tool, note.call_id) is False
        ]


def _texts(context: RunContextWrapper[Any]) -> list[str]:
    texts = context._get_or_create_approval_entry(_NOTES).approved
    assert isinstance(texts, list)
    return texts


class _ProtectedTool:
    def __init__(
        self, semel: BaseSemel, guard: Guard, run: Callable[[Any], str] | None, strict: bool
    ) -> None:
        self._semel = semel
        self._guard = guard
        self._run = run
        schema = function_schema(guard.tool.function, strict_json_schema=strict)
        self.tool = FunctionTool(
            name=guard.tool.name,
            description=guard.tool.declaration.get("description", ""),
            params_json_schema=schema.params_json_schema,
            strict_json_schema=strict,
            on_invoke_tool=self._invoke,
            needs_approval=self._must_wait,
            is_enabled=self._cancel_rejected,
        )

    async def _must_wait(
        self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
    ) -> bool:
        if self.tool.tool_input_guardrails:
            raise UserError(f"{self.tool.name} would run before its input guardrails: remove them")
        if context.is_tool_approved(self.tool.name, call_id) is False:
            return True  # The SDK heeds a rejection only while this is true.
        if not arguments and self._guard.tool.names:
            return False  # The SDK gives {} for broken JSON, which only `_invoke` can tell.
        try:
            request = self._request(context, arguments)
        except ValidationError:
            return False
        reply = await self._call(request)
        if reply.next == "wait":
            _Note(self.tool.name, call_id, reply.id, request).write(context)
        return reply.next == "wait"

    async def _invoke(self, context: ToolContext[Any], text: str) -> str:
        try:
            # This reads numbers as the SDK did for `_must_wait`, or it would be another request.
            request = self._request(context, json.loads(text or "{}"))
        except json.JSONDecodeError as error:
            return _adapter.invalid_arguments(f"the arguments are not JSON: {error.msg}")
        except ValidationError as error:
            return _adapter.invalid_arguments(describe_invalid(error))
        return (await self._call(request)).text

    async def _cancel_rejected(self, context: RunContextWrapper[Any], agent: AgentBase) -> bool:
        """Cancel what was rejected in a run that goes on without `resume`.

        The SDK asks whether a tool is enabled before each call of the model, and as it loads a run.
        """
        for note in _Note.rejected(context):
            if note.tool != self.tool.name:
                continue
            view = await _adapter.cancel(self._semel._async, note.request)
            if get_current_trace() is None:  # The run is only being loaded.
                continue
            if view and (view.next in ("use_result", "wait") or view.contradicted):
                raise UserError(
                    f"{view.id} is done or in doubt, and the model would hear only that it was "
                    "rejected: go on with semel.openai_agents.resume"
                )
            note.erase(context)
        return True

    def _request(self, context: RunContextWrapper[Any], arguments: Any) -> Request:
        tool = self._guard.tool
        local = dict.fromkeys(tool.local_names, context)
        checked = tool.decode_arguments(arguments)
        run = self._run(context.context) if self._run else None
        values = tool.add_defaults(arguments)
        return self._guard.request({**values, **local}, run, {**checked, **local})

    async def _call(self, request: Request) -> _adapter.Reply:
        if self._guard.tool.is_async:
            return await _adapter.call(self._guard, self._semel._async, request)
        # The whole guard goes in the thread, so that it still answers if the run is cancelled.
        return await asyncio.to_thread(
            lambda: run_blocking(_adapter.call(self._guard, self._semel._blocking, request))
        )


async def _cancel_and_wake_rejected(semel: BaseSemel, state: RunState[Any]) -> None:
    context = state._context
    if context is None:
        return
    for note in _Note.rejected(context):
        view = await _adapter.cancel(semel._async, note.request)
        note.erase(context)
        # No attempt can start now. Let the model hear from Semel what became of the call,
        # since the SDK's own words would hide an effect that is done or in doubt.
        for item in state.get_interruptions():
            if view and (item.name, item.call_id) == (note.tool, note.call_id):
                state.approve(item)


def _without_decision(state: RunState[Any]) -> list[ToolApprovalItem]:
    context = state._context
    return [
        item
        for item in state.get_interruptions()
        if context and context.is_tool_approved(item.name or "", item.call_id or "") is None
    ]


def _undecided(state: RunState[Any]) -> dict[ToolApprovalItem, str]:
    """Return the intent of each protected call that is paused, and has no decision yet."""
    notes = _Note.read_all(state._context) if state._context else []
    intents = {(note.tool, note.call_id): note.intent for note in notes}
    return {
        item: intents[key]
        for item in _without_decision(state)
        if (key := (item.name or "", item.call_id or "")) in intents
    }


def _is_context(name: str, hint: Any) -> bool:
    if (get_origin(hint) or hint) is ToolContext:
        raise TypeError(f"{name} cannot be a ToolContext here: use RunContextWrapper")
    return (get_origin(hint) or hint) is RunContextWrapper
