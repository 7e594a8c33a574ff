"""What the adapters share: every outcome of a guarded call as data for a model."""

import contextlib
from dataclasses import dataclass

from . import _api, _json
from ._errors import Conflict, NotFound, Unavailable
from ._guard import Guard, Request, find
from ._transport import Transport
from ._views import View

_NOTE = "Rejected in the agent's framework."
_REJECTED = "This was rejected, and was not run. Do not send it again unless you are asked to."
_UNHEARD = (
    "This may already have happened, but its record cannot be reached. "
    "Do not report it as done or failed, and do not try another way."
)
_CONFLICT = (
    "This was not run, because the same action was already asked for in another way. "
    "Do not send it again or work around it; report both."
)
_REPLAN = "Nothing happened. Change what error.message names before you call this tool again."
_UNDONE = "This took effect, but was later undone. Report that, and do not send it again."


@dataclass(frozen=True)
class Reply:
    id: str
    next: str
    text: str
    """The JSON for the model."""
    view: View | None = None


async def call(guard: Guard, transport: Transport, request: Request) -> Reply:
    try:
        view = (await guard.call(transport, request)).view
    except Unavailable:
        return reply(request.id, "wait", _UNHEARD)
    except Conflict as conflict:
        if conflict.holder is None:
            return reply(request.id, "stop", _CONFLICT)
        shown = conflict.holder.model_dump(include={"args", "state", "result"}, exclude_unset=True)
        return reply(conflict.holder.id, "stop", _CONFLICT, earlier=shown)
    if view.undone:
        view = view.model_copy(update={"next": "stop", "advice": _UNDONE})
    elif view.next == "replan":  # Semel's advice speaks of a new id, which the model cannot give.
        view = view.model_copy(update={"advice": _REPLAN})
    return Reply(view.id, view.next, view.for_model(), view)


async def reject(guard: Guard, transport: Transport, request: Request) -> Reply:
    """Cancel a call, and say what has become of it: it may be too late."""
    try:
        if await cancel(transport, request) is None:
            return reply(request.id, "stop", _REJECTED)
    except Unavailable:
        return reply(request.id, "wait", _UNHEARD)
    return await call(guard, transport, request)


async def cancel(transport: Transport, request: Request) -> View | None:
    """Cancel a call's intent, and return its view. With None, asking for the call could run it."""
    view = await find(transport, request)
    if view is None or view.next != "wait":
        return view
    # A duplicate is final. What would make the rejected effect is its twin.
    id = view.same_as if view.same_as and not view.differs else view.id
    with contextlib.suppress(Conflict, NotFound):  # It has ended, or is another agent's.
        await _api.act(transport, View, _api.path("intents", id, "cancel"), note=_NOTE)
    return await _api.get(transport, View, _api.path("intents", view.id))


def reply(id: str, next: str, advice: str, **more: object) -> Reply:
    return Reply(id, next, _json.dumps({"id": id, "next": next, "advice": advice, **more}))


def invalid_arguments(message: str) -> str:
    error = {"code": "invalid_args", "message": message}
    return _json.dumps({"state": "failed", "next": "replan", "advice": _REPLAN, "error": error})
