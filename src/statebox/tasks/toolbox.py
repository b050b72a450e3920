"""A `@tool` function made callable by an agent: its schema, its checks and its result."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Protocol, get_type_hints

import pydantic_core
from msgspec import Struct
from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from statebox.errors import InputError, ToolError
from statebox.redaction import redact
from statebox.state.backend import StateLostError, Store
from statebox.state.change import Change
from statebox.state.database import Database
from statebox.state.live import Transactor
from statebox.tasks.effects import Effect, deferring
from statebox.tasks.modules import place_of
from statebox.tasks.task import ToolSpec

if TYPE_CHECKING:
    from statebox.grading.trace import CallStatus

MAX_RESULT_CHARACTERS = 1_000_000
_EMPTY = {"", "null", "[]", "{}"}
_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)


class Answer(Struct, frozen=True):
    text: str
    status: "CallStatus"
    changes: list[Change] = []
    effects: Sequence[Effect] = ()

    @property
    def failed(self) -> bool:
        return self.status in ("error", "crash")


class AnyTool(Protocol):
    spec: ToolSpec

    def call(self, store: Store, arguments: dict[str, Any], number: int) -> Answer:
        """Raises StateLostError. Whatever else goes wrong is told to the agent."""


def answer_of(
    text: str, status: "CallStatus", changes: list[Change], effects: Sequence[Effect] = ()
) -> Answer:
    is_empty = status == "ok" and text in _EMPTY and not changes and not effects
    return Answer(
        text[:MAX_RESULT_CHARACTERS].encode(errors="replace").decode(),
        "empty" if is_empty else status,
        changes,
        effects,
    )


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Tool:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._db_name: str | None = None
        # Fields get neutral names, so that a parameter may be called `json`, `schema` or `model_id`.
        self._names: dict[str, str] = {}
        try:
            model = create_model(function.__name__, __config__=_CONFIG, **self._fields())
            parameters = model.model_json_schema(schema_generator=_WithoutTitles)
        except Exception as error:
            reason = str(error).partition("\n")[0].partition(". ")[0]
            raise InputError(
                f"{place_of(function)}: {function.__name__} cannot be a tool: {reason}. Give each parameter "
                "a name and a type that JSON can carry, such as str, int, Decimal, date or a list."
            ) from None
        del parameters["title"]
        self.takes_database = self._db_name is not None
        self._validator = model.__pydantic_validator__
        self.spec = ToolSpec(function.__name__, inspect.getdoc(function) or "", parameters)

    def _fields(self) -> dict[str, Any]:
        hints = get_type_hints(self._function, include_extras=True)
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(self._function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{parameter} cannot be passed by name")
            if name == "db" or hints.get(name) is Database:
                self._db_name = name
            elif name not in hints:
                raise TypeError(f"{name} has no type")
            else:
                field = f"field_{len(fields)}"
                default = ... if parameter.default is parameter.empty else parameter.default
                fields[field] = (Annotated[hints[name], Field(alias=name)], default)
                self._names[field] = name
        return fields

    def call(self, store: Transactor, arguments: dict[str, Any], number: int) -> Answer:
        """Whatever goes wrong is rolled back and told to the agent."""
        try:
            values = self._checked(arguments)
            with deferring() as effects:
                text, changes = store.transact(lambda db: self._run(db, values), number)
        except ToolError as error:
            return answer_of(redact(str(error)), "error", [])
        except StateLostError:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return answer_of(redact(f"{type(error).__name__}: {error}"), "crash", [])
        return answer_of(text, "ok", changes, effects)

    def _checked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            checked = self._validator.validate_python(arguments, extra="forbid")
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:10]]
            takes = ", ".join(self._names.values()) or "no arguments"
            raise ToolError(f"bad arguments. {'; '.join(faults)}. {self.spec.name} takes {takes}.") from None
        return {self._names[field]: value for field, value in checked.__dict__.items()}

    def _run(self, db: Database, values: dict[str, Any]) -> str:
        result = self._function(**values, **({self._db_name: db} if self._db_name else {}))
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
        if not isinstance(result, str):
            result = pydantic_core.to_json(result, bytes_mode="base64", inf_nan_mode="null").decode()
        if len(result) > MAX_RESULT_CHARACTERS:
            raise ToolError(f"the result is over {MAX_RESULT_CHARACTERS:,} characters long. Ask for less.")
        return str(result)
