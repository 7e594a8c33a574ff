"""What the client and the guards raise."""

from collections.abc import Sequence

from ._views import View


class SemelError(Exception):
    """The base of what this package raises. `code` is that of docs/http.md, where it has one."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class Unavailable(SemelError):
    """No answer came. The intent may be recorded, and even done, so make the same call again."""


class NotFound(SemelError):
    """This agent has no intent or plan with that id."""


class Conflict(SemelError):
    """The id stands for another request, whose effect may have happened. This one is not done.

    From a guard, `holder` is the intent that has the id, unless that is another agent's.
    """

    def __init__(self, message: str, differs: Sequence[str] = ()) -> None:
        super().__init__(message, "conflict")
        self.differs = list(differs)
        self.holder: View | None = None


class NoResult(SemelError):
    """A guard has no result to return. The subclass says what to do, and `view` says why."""

    def __init__(self, view: View) -> None:
        cause = f" ({view.error.code}: {view.error.message})" if view.error else ""
        super().__init__(f"{view.id} is {view.state}{cause}. {view.advice}", view.next)
        self.view = view

    def __reduce__(self) -> tuple[type["NoResult"], tuple[View]]:
        return type(self), (self.view,)


class Waiting(NoResult):
    """It is not settled, and may have happened. Make the same call again later."""


class Replan(NoResult):
    """It did not happen, and will not. A call with corrected arguments may."""


class Stopped(NoResult):
    """A person or a rule said no, or the effect does not stand as it was asked for."""


class Amended(NoResult):
    """It happened, but with arguments that a person changed. `view` has those, and the result."""


class ResultLost(NoResult):
    """It happened, once, but Semel does not have its whole result."""

    def __str__(self) -> str:
        return f"{self.view.id} is done, but its whole result is not on record. Do not do it again."
