"""What Semel says about intents and plans. docs/http.md describes each field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from . import _json

Next = Literal["use_result", "wait", "replan", "stop"]

_FOR_MODEL = {
    "id",
    "state",
    "next",
    "advice",
    "result",
    "result_truncated",
    "error",
    "same_as",
    "differs",
    "amended",
}


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class Failure(_Model):
    """Why an intent or a plan is failed or dead."""

    code: str
    message: str = ""


class Case(_Model):
    """An open case, which a person must decide."""

    id: str
    kind: str
    role: str
    due_at: datetime | None = None
    overdue: bool = False


class _Record(_Model):
    id: str
    agent: str
    state: str
    next: Next
    advice: str
    version: int
    created_at: datetime
    updated_at: datetime
    run: str | None = None
    reason: str | None = None
    error: Failure | None = None
    case: Case | None = None
    seen_before: bool = False
    pruned: bool = False


class View(_Record):
    """An intent. Branch on `next`, and not on `state`."""

    tool: str
    args: Any = None
    about: list[str] = []
    attempts: int = 0
    repeat_of: str | None = None
    not_before: datetime | None = None
    expires_at: datetime | None = None
    result: Any = None
    result_truncated: bool = False
    result_omitted: bool = False
    reference: str | None = None
    provider_message: str | None = None
    same_as: str | None = None
    differs: list[str] = []
    amended: list[str] = []
    canceled: bool = False
    undone: bool = False
    contradicted: bool = False

    def for_model(self) -> str:
        """Return the JSON to give a model as its tool's answer."""
        return _json.dumps(self.model_dump(include=_FOR_MODEL, exclude_unset=True))


class StepView(_Model):
    """One step of a plan. It has no `intent` before its turn."""

    name: str
    tool: str
    intent: View | None = None
    undo: View | None = None
    stands: bool = False
    acknowledged: bool = False


class PlanView(_Record):
    """A plan. Branch on `next`, and not on `state`."""

    on_failure: str | None = None
    steps: list[StepView] | None = None


class ToolView(_Model):
    """A tool that the agent may use. `input` is its JSON Schema."""

    name: str
    effect: str
    description: str = ""
    input: Any = None


@dataclass(frozen=True)
class Step:
    """A step to submit. `from_` sets arguments from earlier results: {"refund": "pay.id"}."""

    name: str
    tool: str
    args: Mapping[str, Any] = field(default_factory=dict)
    from_: Mapping[str, str] | None = None
