"""The routes for intents and plans."""

import math
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict, TypeVar
from urllib.parse import quote

from ._errors import NotFound
from ._transport import MAX_HOLD, Transport
from ._views import PlanView, Step, ToolView, View

Until = Literal["settled", "actionable"]
V = TypeVar("V", View, PlanView)

_MIN_GAP = 0.2  # seconds between requests that wait, since a stopping executor answers at once


class IntentOptions(TypedDict, total=False):
    run: str | None
    reason: str | None
    repeat_of: str | None
    not_before: datetime | str | None
    expires_at: datetime | str | None


class PlanOptions(TypedDict, total=False):
    run: str | None
    reason: str | None
    on_failure: Literal["complete", "undo"]


def path(kind: str, id: str, action: str = "") -> str:
    if not id:
        raise ValueError("give an id that is not empty")
    segment = quote(id, safe="").replace(".", "%2E")
    return f"/v1/{kind}/{segment}/{action}".rstrip("/")


def present(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def deadline_after(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def hold_until(deadline: float) -> float:
    return min(max(deadline - time.monotonic(), 0), MAX_HOLD)


async def submit(transport: Transport, intent: Mapping[str, Any], wait: float | None) -> View:
    return await _post_and_wait(transport, View, "intents", intent, wait)


async def submit_plan(
    transport: Transport, id: str, steps: Sequence[Step], options: PlanOptions, wait: float | None
) -> PlanView:
    listed = [
        present({"name": step.name, "tool": step.tool, "args": step.args, "from": step.from_})
        for step in steps
    ]
    plan = {"id": id, "steps": listed, **options}
    return await _post_and_wait(transport, PlanView, "plans", plan, wait)


async def _post_and_wait(
    transport: Transport, model: type[V], kind: str, body: Mapping[str, Any], wait: float | None
) -> V:
    deadline = deadline_after(wait)
    reply = await transport.request(
        "POST", f"/v1/{kind}", present(body), until="settled", hold=hold_until(deadline)
    )
    view = model.model_validate(reply.body)
    if view.next != "wait" or time.monotonic() >= deadline:
        return view
    return await settled(transport, model, path(kind, view.id), deadline)


async def get(transport: Transport, model: type[V], route: str) -> V:
    return model.model_validate((await transport.request("GET", route)).body)


async def act(transport: Transport, model: type[V], route: str, **fields: object) -> V:
    return model.model_validate((await transport.request("POST", route, present(fields))).body)


async def intents(transport: Transport, limit: int, **filters: str | None) -> list[View]:
    views: list[View] = []
    query = present(filters)
    while len(views) < limit:
        query["limit"] = str(min(limit - len(views), 1000))
        page = (await transport.request("GET", "/v1/intents", query=query)).body
        views += [View.model_validate(item) for item in page["items"]]
        if not page.get("next"):
            break
        query["cursor"] = page["next"]
    return views


async def tools(transport: Transport) -> list[ToolView]:
    reply = await transport.request("GET", "/v1/tools")
    return [ToolView.model_validate(item) for item in reply.body["items"]]


async def wait(transport: Transport, id: str, timeout: float | None, until: Until) -> View:
    deadline = deadline_after(timeout)
    if until == "settled":
        return await settled(transport, View, path("intents", id), deadline)
    await first_actionable(transport, [id], deadline)
    return await get(transport, View, path("intents", id))


async def settled(transport: Transport, model: type[V], route: str, deadline: float) -> V:
    while True:
        began = time.monotonic()
        reply = await transport.request("GET", route, until="settled", hold=hold_until(deadline))
        view = model.model_validate(reply.body)
        if view.next != "wait" or time.monotonic() >= deadline:
            return view
        await _pace(transport, began)


async def first_actionable(transport: Transport, ids: Sequence[str], deadline: float) -> list[str]:
    """Wait until some of these guarded intents can move, and return them; none if time is up."""
    longest = MAX_HOLD if len(ids) == 1 else 1 / len(ids)
    while True:
        began = time.monotonic()
        ready: list[str] = []
        for id in ids:
            hold = 0 if ready else min(hold_until(deadline), longest)
            if await _is_actionable(transport, id, hold):
                ready.append(id)
        if ready or time.monotonic() >= deadline:
            return ready
        await _pace(transport, began)


async def _is_actionable(transport: Transport, id: str, hold: float) -> bool:
    try:
        reply = await transport.request("GET", path("intents", id), until="actionable", hold=hold)
    except NotFound:
        return True  # It was never recorded, and asking again will record it.
    view = View.model_validate(reply.body)
    if view.next == "wait" and view.same_as:
        try:
            view = await get(transport, View, path("intents", view.same_as))
        except NotFound:
            return False  # Another agent has the twin, so only its end can help.
    return view.next != "wait" or (view.case is None and view.state != "dead")


async def _pace(transport: Transport, began: float) -> None:
    await transport.sleep(max(began + _MIN_GAP - time.monotonic(), 0))
