"""A function as a tool: its declaration, and how its arguments and result travel."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypedDict, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    create_model,
)
from pydantic.fields import FieldInfo

from . import _json


@dataclass(frozen=True)
class Lookup:
    """How to ask the provider whether the effect happened.

    The function takes the tool's arguments, and returns Found, Pending, Failed or Absent.
    Anything else is inconclusive. Absent counts only if `settles_within` is given.
    """

    function: Callable[..., object]
    settles_within: str | None = None
    every: str | None = None
    escalate_after: str | None = None
    watch: str | None = None


class ToolOptions(TypedDict, total=False):
    """The keys of a tool in semel.yaml. A string stands for a section's main key."""

    name: str
    description: str
    effect: Literal["write", "idempotent", "read"]
    timeout: str
    idempotency: str | Mapping[str, Any]
    account: str
    retry: Mapping[str, Any]
    lookup: Lookup | Callable[..., object]
    same_effect: str | Literal[False] | Mapping[str, Any]
    approval: str | bool | Mapping[str, Any]
    owner: str | Mapping[str, Any]
    undo: Mapping[str, Any]
    order_by: str
    about: Sequence[str]
    limits: Mapping[str, Any]
    breaker: Literal[False] | Mapping[str, Any]


_MAIN_KEYS = {"idempotency": "retention", "same_effect": "key", "approval": "when", "owner": "role"}


class Tool:
    """`is_local` picks the parameters that a framework fills in, which are not the intent's."""

    def __init__(
        self,
        function: Callable[..., Any],
        options: ToolOptions,
        is_local: Callable[[str, Any], bool] = lambda name, hint: False,
    ) -> None:
        if unknown := sorted(options.keys() - ToolOptions.__annotations__.keys()):
            known = ", ".join(ToolOptions.__annotations__)
            raise TypeError(f"a tool has no option {unknown[0]!r}: it has {known}")
        self.name = options.get("name") or str(getattr(function, "__name__", "<unnamed>"))
        if self.name.startswith("<"):
            raise TypeError("this function has no name: give name=")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{self.name} is a generator: make it return its result")
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        self.signature = inspect.signature(function)
        lookup = options.get("lookup")
        self.lookup = lookup if lookup is None or isinstance(lookup, Lookup) else Lookup(lookup)

        hints = get_type_hints(getattr(function, "func", function), include_extras=True)
        self.local_names = {
            name for name in self.signature.parameters if is_local(name, hints.get(name))
        }
        self.names = [name for name in self.signature.parameters if name not in self.local_names]
        try:
            self._model = self._make_model(hints)
            self.schema = self._model.model_json_schema()
        except PydanticUserError as error:
            message = f"the arguments of {self.name} must be JSON: make clients inside it"
            raise TypeError(message) from error
        self.returns_nothing = hints.get("return") is type(None)
        self._result_type: TypeAdapter[Any]
        try:
            self._result_type = TypeAdapter(hints.get("return", Any))
        except PydanticUserError:
            self._result_type = TypeAdapter(Any)
        self.declaration = self._declare(options)

    def _make_model(self, hints: Mapping[str, Any]) -> type[BaseModel]:
        fields: dict[str, Any] = {}
        for name in self.names:
            parameter = self.signature.parameters[name]
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{self.name} takes {parameter}: give each argument a keyword")
            default = ... if parameter.default is parameter.empty else parameter.default
            # The prefix keeps names such as `copy` and `schema` apart from pydantic's own.
            fields[f"arg_{name}"] = (Annotated[hints.get(name, Any), Field(alias=name)], default)
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    def _declare(self, options: ToolOptions) -> dict[str, Any]:
        declaration: dict[str, Any] = {
            "description": inspect.getdoc(getattr(self.function, "func", self.function)),
            "input": self.schema,
            **options,
        }
        declaration.pop("name", None)
        for section, key in _MAIN_KEYS.items():
            if isinstance(declaration.get(section), str):
                declaration[section] = {key: declaration[section]}
        if isinstance(declaration.get("approval"), bool):
            declaration["approval"] = {} if declaration["approval"] else None
        if self.lookup:
            settings = vars(self.lookup).items()
            declaration["lookup"] = {k: v for k, v in settings if k != "function" and v is not None}
        return {key: value for key, value in declaration.items() if value is not None}

    def add_defaults(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Fill in the defaults, so that rules and approvers see what the function will get."""
        complete = dict(values)
        for name in self.names:
            default = self.signature.parameters[name].default
            # A factory's value, such as the time, may differ in a rerun.
            if isinstance(default, FieldInfo):
                if not default.is_required() and default.default_factory is None:
                    complete.setdefault(name, default.default)
            elif default is not inspect.Parameter.empty:
                complete.setdefault(name, default)
        return complete

    def encode_arguments(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments as Semel will hand them back."""
        args: dict[str, Any] = _json.loads(_json.dumps(values))
        for name, value in values.items():
            if isinstance(value, BaseModel) and type(value).model_validate(args[name]) != value:
                raise ValueError(
                    f"{name} changes when it is written as JSON and validated again: "
                    "exclude no field, and make its validators leave a valid value as it is"
                )
        return args

    def decode_arguments(self, args: object) -> dict[str, Any]:
        """Return the function's keyword arguments, or raise ValidationError."""
        checked = self._model.model_validate(args)
        return {name: getattr(checked, f"arg_{name}") for name in self.names}

    def decode_result(self, result: object) -> Any:
        """Return a stored result as the function's return type, or else as the JSON that it is."""
        try:
            return self._result_type.validate_python(result)
        except (ValidationError, PydanticUserError):
            if result is None:
                raise LookupError("there is no result") from None
            return result


def describe_invalid(error: ValidationError) -> str:
    """Say what is wrong with arguments, without their values."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc'])) or 'args'}: {fault['msg']}"
        for fault in error.errors()[:10]
    )
