"""Semel for LangGraph. Put `protect` under `@tool`, and `resume` a graph that it has paused."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, get_args, get_origin

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg
from langgraph._internal._constants import CONFIG_KEY_SCRATCHPAD
from langgraph.config import get_config
from langgraph.prebuilt import ToolRuntime
from langgraph.pregel import Pregel
from langgraph.types import Command, StateSnapshot, interrupt

from . import _adapter, _api, _json
from ._client import BaseSemel
from ._guard import DEFAULT_WAIT, Guard, IdFunction, Request
from ._tool import Tool, ToolOptions
from ._transport import Transport, run_blocking

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["aresume", "protect", "resume"]

# The calls of one ToolNode run in threads, and share the node's resume values.
_resume_values_lock = threading.Lock()


def protect(
    semel: BaseSemel,
    *,
    id: IdFunction | None = None,
    wait: float = DEFAULT_WAIT,
    **options: Unpack[ToolOptions],
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a tool's function take effect at most once. The thread's id is the intent's run.

    The function then returns JSON for the model, whatever came of the call. While that is not
    settled it interrupts the graph. Resuming with False, "reject" or {"type": "reject"} cancels
    the node's protected calls; add the interrupt's "id" to that mapping to cancel only one.
    Any other value only has Semel asked again.
    """

    def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
        guard = Guard(Tool(function, options, _is_injected), id, wait)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> str:
            return run_blocking(_call(guard, semel._blocking, guard.bind(*args, **kwargs)))

        @functools.wraps(function)
        async def call_async(*args: Any, **kwargs: Any) -> str:
            return await _call(guard, semel._async, guard.bind(*args, **kwargs))

        return call_async if guard.tool.is_async else call

    return wrap


def resume(
    semel: BaseSemel,
    graph: Pregel[Any, Any, Any, Any],
    config: RunnableConfig,
    *,
    timeout: float | None = None,
    **invoke_options: Any,
) -> Any:
    """Run a thread on as its protected calls settle, and return what `invoke` last returned.

    If there is nothing to wait for, or `timeout` seconds pass first, it returns the thread's
    state, with "__interrupt__" if that is still paused.
    """
    deadline = _api.deadline_after(timeout)
    output = _as_output(graph.get_state(config))
    while command := run_blocking(_wake(semel._blocking, output, deadline)):
        output = graph.invoke(command, config, **{"durability": "sync", **invoke_options})
        if _api.hold_until(deadline) <= 0:
            break
    return output


async def aresume(
    semel: BaseSemel,
    graph: Pregel[Any, Any, Any, Any],
    config: RunnableConfig,
    *,
    timeout: float | None = None,
    **invoke_options: Any,
) -> Any:
    """Do what `resume` does, with `ainvoke`."""
    deadline = _api.deadline_after(timeout)
    output = _as_output(await graph.aget_state(config))
    while command := await _wake(semel._async, output, deadline):
        output = await graph.ainvoke(command, config, **{"durability": "sync", **invoke_options})
        if _api.hold_until(deadline) <= 0:
            break
    return output


async def _call(guard: Guard, transport: Transport, values: Mapping[str, Any]) -> str:
    settings = get_config().get("configurable", {})
    thread = settings.get("thread_id")
    if thread is None and not guard.has_id:
        raise ValueError(f"{guard.tool.name} needs a thread_id in the graph's config, or id=")
    request = guard.request(values, None if thread is None else str(thread))
    # A node runs again from its start. The rejection is read first, or a call that Semel has
    # approved meanwhile would run before `interrupt` returned it.
    if _is_rejected(settings, request):
        reply = await _adapter.reject(guard, transport, request)
    else:
        reply = await _adapter.call(guard, transport, request)
    if reply.next == "wait":
        _pause(guard, request, reply)
    return reply.text


def _is_rejected(settings: Mapping[str, Any], request: Request) -> bool:
    scratchpad = settings[CONFIG_KEY_SCRATCHPAD]
    with _resume_values_lock:
        values = [*scratchpad.resume, scratchpad.get_null_resume(False)]
    # LangChain's own approvals are answered with a list, and a user's screen may do that here too.
    for value in list(values):
        if isinstance(value, Mapping) and isinstance(value.get("decisions"), list):
            values.extend(value["decisions"])
    for value in values:
        if value is False or value == "reject":
            return True
        is_rejection = isinstance(value, Mapping) and value.get("type") == "reject"
        if is_rejection and value.get("id", request.id) in request.ids():
            return True
    return False


def _pause(guard: Guard, request: Request, reply: _adapter.Reply) -> NoReturn:
    value = {
        **_json.loads(reply.text),
        "type": "semel",
        "tool": guard.tool.name,
        "args": _json.dumps(request.args),  # as text, since a checkpoint cannot hold every number
        "case": reply.view.case.id if reply.view and reply.view.case else None,
    }
    with _resume_values_lock:
        while True:  # Each earlier resume makes this return once, and then it raises.
            interrupt(value)


async def _wake(transport: Transport, output: Any, deadline: float) -> Command[Any] | None:
    pauses = output.get("__interrupt__", ()) if isinstance(output, Mapping) else ()
    intents = {
        pause.id: pause.value["id"]
        for pause in pauses
        if isinstance(pause.value, Mapping) and pause.value.get("type") == "semel"
    }
    if not intents:
        return None
    ready = await _api.first_actionable(transport, list(intents.values()), deadline)
    if not ready:
        return None
    return Command(resume={pause: "wake" for pause, intent in intents.items() if intent in ready})


def _as_output(state: StateSnapshot) -> dict[str, Any]:
    # A task that has finished still lists the interrupt that it once had.
    pauses = [pause for task in state.tasks if not task.result for pause in task.interrupts]
    values = state.values if isinstance(state.values, Mapping) else {"__root__": state.values}
    return {**values, "__interrupt__": pauses} if pauses else dict(values)


def _is_injected(name: str, hint: Any) -> bool:
    if (get_origin(hint) or hint) in (ToolRuntime, RunnableConfig):
        return True
    marks = [mark if inspect.isclass(mark) else type(mark) for mark in get_args(hint)[1:]]
    return any(issubclass(mark, InjectedToolArg) for mark in marks)
