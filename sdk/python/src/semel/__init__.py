"""Make an agent's own functions take effect at most once."""

from ._call import Absent, Call, Failed, Fatal, Found, Pending, Refused, Transient, current_call
from ._client import AsyncSemel, Semel
from ._errors import (
    Amended,
    Conflict,
    NoResult,
    NotFound,
    Replan,
    ResultLost,
    SemelError,
    Stopped,
    Unavailable,
    Waiting,
)
from ._ids import intent_id
from ._tool import Lookup
from ._views import Case, Failure, PlanView, Step, StepView, ToolView, View

__all__ = [
    "Absent",
    "Amended",
    "AsyncSemel",
    "Call",
    "Case",
    "Conflict",
    "Failed",
    "Failure",
    "Fatal",
    "Found",
    "Lookup",
    "NoResult",
    "NotFound",
    "Pending",
    "PlanView",
    "Refused",
    "Replan",
    "ResultLost",
    "Semel",
    "SemelError",
    "Step",
    "StepView",
    "Stopped",
    "ToolView",
    "Transient",
    "Unavailable",
    "View",
    "Waiting",
    "current_call",
    "intent_id",
]
