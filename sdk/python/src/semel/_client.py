"""The clients: Semel blocks, and AsyncSemel is awaited."""

from __future__ import annotations

import asyncio
import functools
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from . import _api
from ._address import Finder
from ._api import IntentOptions, PlanOptions, Until, path
from ._guard import DEFAULT_WAIT, Guard, IdFunction, Request, by_name
from ._tool import Tool, ToolOptions
from ._transport import AsyncTransport, BlockingTransport, run_blocking
from ._views import PlanView, Step, ToolView, View
from ._worker import Worker, stop_on_signals

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

F = TypeVar("F", bound=Callable[..., Any])


class BaseSemel:
    """What both clients have. Tools and guards may be async or not, with either client."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = 60
    ) -> None:
        """Use `url` and `token`, or SEMEL_URL and SEMEL_TOKEN, or this folder's `semel dev`.

        A request that gets a 503 or loses its connection is sent again for `patience` seconds.
        """
        finder = Finder(url, token)
        self._blocking = BlockingTransport(finder, patience)
        self._async = AsyncTransport(finder, patience)
        self._tools: dict[str, Tool] = {}

    @overload
    def tool(self, function: F, /, **options: Unpack[ToolOptions]) -> F: ...

    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[F], F]: ...

    def tool(self, function: F | None = None, /, **options: Unpack[ToolOptions]) -> Any:
        """Declare a function for `work` to run. A direct call of it does not go through Semel."""

        def declare(function: F) -> F:
            tool = Tool(function, options)
            if tool.name in self._tools:
                raise ValueError(f"there is already a tool {tool.name}: give another name=")
            self._tools[tool.name] = tool
            return function

        return declare if function is None else declare(function)

    @overload
    def guard(
        self,
        function: F,
        /,
        *,
        id: IdFunction,
        run: str | Callable[..., str] | None = None,
        wait: float = DEFAULT_WAIT,
        **options: Unpack[ToolOptions],
    ) -> F: ...

    @overload
    def guard(
        self,
        /,
        *,
        id: IdFunction,
        run: str | Callable[..., str] | None = None,
        wait: float = DEFAULT_WAIT,
        **options: Unpack[ToolOptions],
    ) -> Callable[[F], F]: ...

    def guard(
        self,
        function: F | None = None,
        /,
        *,
        id: IdFunction,
        run: str | Callable[..., str] | None = None,
        wait: float = DEFAULT_WAIT,
        **options: Unpack[ToolOptions],
    ) -> Any:
        """Wrap a function so that it takes effect at most once for each key that `id` returns.

        The wrapper returns only if the effect happened. Otherwise it raises Waiting, Replan,
        Stopped, Conflict or Unavailable. It raises Waiting as soon as a person is needed, or
        after `wait` seconds. Calling it again with the same arguments is always safe.
        """
        if not callable(id):
            raise TypeError("id must be a function of the arguments, such as lambda order: order")

        def wrap(function: F) -> F:
            guard = Guard(Tool(function, options), id, wait)
            lookup = guard.tool.lookup
            if lookup and inspect.iscoroutinefunction(lookup.function) and not guard.tool.is_async:
                raise TypeError(f"{guard.tool.name} is not async, so its lookup cannot be")
            run_of = by_name(run, guard.tool) if callable(run) else lambda _: run

            def request(*args: Any, **kwargs: Any) -> Request:
                values = guard.bind(*args, **kwargs)
                return guard.request(values, run_of(values))

            @functools.wraps(function)
            def call(*args: Any, **kwargs: Any) -> Any:
                outcome = run_blocking(guard.call(self._blocking, request(*args, **kwargs)))
                return guard.result(outcome)

            @functools.wraps(function)
            async def call_async(*args: Any, **kwargs: Any) -> Any:
                return guard.result(await guard.call(self._async, request(*args, **kwargs)))

            return cast(F, call_async if guard.tool.is_async else call)

        return wrap if function is None else wrap(function)


class Semel(BaseSemel):
    """A client whose methods block. Threads may share it."""

    def work(self, *, concurrency: int = 64, stop: threading.Event | None = None) -> None:
        """Run the declared tools, `concurrency` calls at a time, until SIGINT, SIGTERM or `stop`.

        Calls that are under way then get 5 seconds to end.
        """
        stop = stop or threading.Event()
        with stop_on_signals(stop):
            asyncio.run(Worker(self._async, self._tools, concurrency).run_until(stop))

    def submit(
        self,
        id: str,
        tool: str,
        args: Mapping[str, Any] | str | None = None,
        *,
        wait: float | None = 0,
        **options: Unpack[IntentOptions],
    ) -> View:
        """Record an intent, and wait up to `wait` seconds until its `next` is not "wait".

        `args` may be the JSON text that a model wrote. If the id stands for another request,
        this raises Conflict. An intent that fails is no error: read its view.
        """
        return run_blocking(
            _api.submit(self._blocking, {"id": id, "tool": tool, "args": args, **options}, wait)
        )

    def get(self, id: str) -> View:
        """Return the present view of an intent."""
        return run_blocking(_api.get(self._blocking, View, path("intents", id)))

    def intents(
        self,
        *,
        run: str | None = None,
        tool: str | None = None,
        state: str | None = None,
        limit: int = 100,
    ) -> list[View]:
        """List this agent's intents, newest first."""
        return run_blocking(_api.intents(self._blocking, limit, run=run, tool=tool, state=state))

    def wait(self, id: str, timeout: float | None = None, *, until: Until = "settled") -> View:
        """Wait until `next` is not "wait", or the time is up, and return the latest view.

        A guarded intent moves only while it is called. For one, wait until "actionable",
        and then call the guard again.
        """
        return run_blocking(_api.wait(self._blocking, id, timeout, until))

    def cancel(self, id: str, note: str | None = None) -> View:
        """Stop an intent's attempts. Only a view that is failed says that there was no effect."""
        return run_blocking(
            _api.act(self._blocking, View, path("intents", id, "cancel"), note=note)
        )

    def undo(self, id: str, note: str | None = None) -> View:
        """Ask for an effect to be taken back. Return the undo's view, if there is one yet."""
        return run_blocking(_api.act(self._blocking, View, path("intents", id, "undo"), note=note))

    def submit_plan(
        self,
        id: str,
        steps: Sequence[Step],
        *,
        wait: float | None = 0,
        **options: Unpack[PlanOptions],
    ) -> PlanView:
        """Record a plan, and wait up to `wait` seconds until its `next` is not "wait"."""
        return run_blocking(_api.submit_plan(self._blocking, id, steps, options, wait))

    def get_plan(self, id: str) -> PlanView:
        """Return the present view of a plan."""
        return run_blocking(_api.get(self._blocking, PlanView, path("plans", id)))

    def wait_plan(self, id: str, timeout: float | None = None) -> PlanView:
        """Wait until `next` is not "wait", or the time is up, and return the latest view."""
        return run_blocking(
            _api.settled(self._blocking, PlanView, path("plans", id), _api.deadline_after(timeout))
        )

    def resume_plan(
        self,
        id: str,
        replaces: str,
        *,
        args: Mapping[str, Any] | None = None,
        tool: str | None = None,
        note: str | None = None,
    ) -> PlanView:
        """Correct a failed step. `replaces` is the id of that step's intent."""
        return run_blocking(
            _api.act(
                self._blocking,
                PlanView,
                path("plans", id, "resume"),
                replaces=replaces,
                args=args,
                tool=tool,
                note=note,
            )
        )

    def undo_plan(self, id: str, note: str | None = None) -> PlanView:
        """Ask for a plan's finished steps to be taken back."""
        return run_blocking(
            _api.act(self._blocking, PlanView, path("plans", id, "undo"), note=note)
        )

    def tools(self) -> list[ToolView]:
        """List the tools that this agent may use."""
        return run_blocking(_api.tools(self._blocking))

    def close(self) -> None:
        self._blocking.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncSemel(BaseSemel):
    """A client for asyncio. Its methods do what those of Semel do."""

    async def work(self, *, concurrency: int = 64) -> None:
        """Run the declared tools until this is cancelled. Calls then get 5 seconds to end."""
        await Worker(self._async, self._tools, concurrency).run()

    async def submit(
        self,
        id: str,
        tool: str,
        args: Mapping[str, Any] | str | None = None,
        *,
        wait: float | None = 0,
        **options: Unpack[IntentOptions],
    ) -> View:
        return await _api.submit(
            self._async, {"id": id, "tool": tool, "args": args, **options}, wait
        )

    async def get(self, id: str) -> View:
        return await _api.get(self._async, View, path("intents", id))

    async def intents(
        self,
        *,
        run: str | None = None,
        tool: str | None = None,
        state: str | None = None,
        limit: int = 100,
    ) -> list[View]:
        return await _api.intents(self._async, limit, run=run, tool=tool, state=state)

    async def wait(
        self, id: str, timeout: float | None = None, *, until: Until = "settled"
    ) -> View:
        return await _api.wait(self._async, id, timeout, until)

    async def cancel(self, id: str, note: str | None = None) -> View:
        return await _api.act(self._async, View, path("intents", id, "cancel"), note=note)

    async def undo(self, id: str, note: str | None = None) -> View:
        return await _api.act(self._async, View, path("intents", id, "undo"), note=note)

    async def submit_plan(
        self,
        id: str,
        steps: Sequence[Step],
        *,
        wait: float | None = 0,
        **options: Unpack[PlanOptions],
    ) -> PlanView:
        return await _api.submit_plan(self._async, id, steps, options, wait)

    async def get_plan(self, id: str) -> PlanView:
        return await _api.get(self._async, PlanView, path("plans", id))

    async def wait_plan(self, id: str, timeout: float | None = None) -> PlanView:
        return await _api.settled(
            self._async, PlanView, path("plans", id), _api.deadline_after(timeout)
        )

    async def resume_plan(
        self,
        id: str,
        replaces: str,
        *,
        args: Mapping[str, Any] | None = None,
        tool: str | None = None,
        note: str | None = None,
    ) -> PlanView:
        return await _api.act(
            self._async,
            PlanView,
            path("plans", id, "resume"),
            replaces=replaces,
            args=args,
            tool=tool,
            note=note,
        )

    async def undo_plan(self, id: str, note: str | None = None) -> PlanView:
        return await _api.act(self._async, PlanView, path("plans", id, "undo"), note=note)

    async def tools(self) -> list[ToolView]:
        return await _api.tools(self._async)

    async def aclose(self) -> None:
        self._blocking.close()
        await self._async.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
