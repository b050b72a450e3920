"""Answers held to a JSON schema where the server can do that, and plain ones where it cannot."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from statebox.models.chat import Message
from statebox.models.endpoint import Endpoint, Reply
from statebox.models.failures import Cause, RequestFailed
from statebox.tasks.task import ToolSpec

_ABOUT_THE_SCHEMA = re.compile(r"response_format|schema|grammar|structured", re.IGNORECASE)


class SchemaOptional:
    """Sends a refused request again without its schema. If that works, it sends no more schemas."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._takes_schemas = True

    async def send(
        self, messages: Sequence[Message], tools: tuple[ToolSpec, ...], parallel_calls: bool | None
    ) -> Reply:
        if not (messages and messages[-1].answer_schema):
            return await self._endpoint.send(messages, tools, parallel_calls)
        if self._takes_schemas:
            try:
                return await self._endpoint.send(messages, tools, parallel_calls)
            except RequestFailed as failure:
                if failure.cause is not Cause.REJECTED and not _ABOUT_THE_SCHEMA.search(str(failure)):
                    raise
        plain = [*messages[:-1], replace(messages[-1], answer_schema=None)]
        reply = await self._endpoint.send(plain, tools, parallel_calls)
        self._takes_schemas = False
        return reply

    async def close(self) -> None:
        await self._endpoint.close()
