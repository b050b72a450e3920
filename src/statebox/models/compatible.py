"""Plain, unstreamed chat completions from any OpenAI-compatible server."""

import os
import re
from collections.abc import Sequence
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from statebox.errors import InputError
from statebox.models import ollama, wire
from statebox.models.address import OPENAI_URL, Address, is_loopback
from statebox.models.chat import Message
from statebox.models.endpoint import Reply
from statebox.models.failures import Cause, RequestFailed, failure_of, timed_out, unreachable
from statebox.models.settings import Model
from statebox.models.sockets import allow_many_sockets
from statebox.tasks.task import ToolSpec

# A wrong address should fail soon. Once it is known to be right, a burst of connections may take longer.
_FIRST_CONNECT_SECONDS = 10
_CONNECT_SECONDS = 60
_LARGEST_ANSWER = 64 * 2**20
_MOST_TOOL_SETS = 256
_NOT_ALLOWED = re.compile(r"unsupported|not (permitted|allowed|supported)|unknown|unrecognized|unexpected")


class CompatibleEndpoint:
    def __init__(self, model: Model, address: Address, key: str | None) -> None:
        base = URL(address.base_url or OPENAI_URL)
        if key is None and str(base) == OPENAI_URL:
            raise InputError(
                f"The model {model.name!r} has no key. Set OPENAI_API_KEY, or give your server's base URL."
            )
        self._url = (base / "chat/completions").with_query(base.query)
        self._headers = {"Content-Type": "application/json", "User-Agent": "statebox"}
        if key and base.user is None:
            self._headers["Authorization"] = f"Bearer {key}"
        if key and (base.host or "").endswith(".azure.com"):
            self._headers["Api-Key"] = key
        self._headers |= {name.title(): value for name, value in model.headers.items()}
        self._has_key = key is not None
        self._model = model
        self._opening = _opening(model)
        self._tool_sets: dict[int, tuple[tuple[ToolSpec, ...], bytes]] = {}
        self._unwanted: set[str] = set()
        self._timeout = aiohttp.ClientTimeout(model.request_seconds, sock_connect=_FIRST_CONNECT_SECONDS)
        self._later_timeout = aiohttp.ClientTimeout(model.request_seconds, sock_connect=_CONNECT_SECONDS)
        self._session: aiohttp.ClientSession | None = None
        self._ollama = ollama.ContextWatch(self._prompt_tokens)

    async def send(
        self, messages: Sequence[Message], tools: tuple[ToolSpec, ...], parallel_calls: bool | None
    ) -> Reply:
        parts = [self._opening]
        if tools:
            parts.append(self._encoded(tools))
            if parallel_calls is not None and "parallel_tool_calls" not in self._model.params:
                parts.append(b',"parallel_tool_calls":' + wire.encode(parallel_calls))
        if (
            messages
            and (schema := messages[-1].answer_schema)
            and "response_format" not in self._model.params
        ):
            form = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            }
            parts.append(b',"response_format":' + wire.encode(form))
        parts += (b',"messages":', wire.encode(wire.messages_json(messages, self._unwanted)), b"}")
        response, body = await self._post(request := b"".join(parts))
        if response.status == 200:
            try:
                if reply := wire.read_reply(answer := wire.decode(body)):
                    if reply.tokens and answer.get("system_fingerprint") == ollama.FINGERPRINT:
                        await self._ollama.require_whole(request, reply.tokens.input)
                    return reply
            except (ValueError, RecursionError):
                if body.lstrip()[:1] in (b"{", b""):
                    raise RequestFailed(Cause.OUTAGE, "HTTP 200: an answer that was cut off") from None
        raise self._explained(response, body.decode(errors="replace"), messages)

    async def close(self) -> None:
        if self._session is not None:
            session, self._session = self._session, None
            await session.close()

    async def _prompt_tokens(self, request: bytes) -> int | None:
        response, body = await self._post(request)
        reply = wire.read_reply(wire.decode(body)) if response.status == 200 else None
        return reply.tokens.input if reply and reply.tokens else None

    async def _post(self, request: bytes) -> tuple[aiohttp.ClientResponse, bytes]:
        session = self._session = self._session or self._open_session()
        try:
            # A redirect could carry the conversation, and a key in a header, to another host.
            async with session.post(
                self._url, data=request, allow_redirects=False, timeout=self._timeout
            ) as response:
                self._timeout = self._later_timeout
                body = bytearray()
                while chunk := await response.content.readany():
                    body += chunk
                    if len(body) > _LARGEST_ANSWER:
                        raise RequestFailed(
                            Cause.REJECTED, f"HTTP {response.status}: an answer of over 64 MB"
                        )
                return response, bytes(body)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise unreachable(str(getattr(error, "os_error", "timed out"))) from None
        except aiohttp.ClientResponseError as error:
            what = (
                f"proxy: HTTP {error.status}"
                if isinstance(error, aiohttp.ClientHttpProxyError)
                else "no HTTP"
            )
            advice = "Check the base URL and any proxy."
            raise RequestFailed(Cause.UNREACHABLE, f"{what}: {error.message}", advice=advice) from None
        except TimeoutError:
            raise timed_out(self._model.request_seconds) from None
        except (aiohttp.ClientError, OSError) as error:
            raise RequestFailed(Cause.OUTAGE, f"the connection broke ({type(error).__name__})") from None

    def _open_session(self) -> aiohttp.ClientSession:
        allow_many_sockets()
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ttl_dns_cache=60),
            headers=self._headers,
            # With `trust_env`, aiohttp would look this up on a thread for every request.
            proxy=_proxy_for(self._url),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    def _encoded(self, tools: tuple[ToolSpec, ...]) -> bytes:
        if (known := self._tool_sets.get(id(tools))) is None:
            if len(self._tool_sets) >= _MOST_TOOL_SETS:
                self._tool_sets.clear()
            # Holding the tuple keeps its id from being reused.
            known = self._tool_sets[id(tools)] = tools, b',"tools":' + wire.encode(wire.tools_json(tools))
        return known[1]

    def _explained(
        self, response: aiohttp.ClientResponse, body: str, sent: Sequence[Message]
    ) -> RequestFailed:
        failure = failure_of(response.status, body, response.headers)
        if response.status in (400, 422) and _NOT_ALLOWED.search(body.lower()):
            refused = {key for message in sent for key in message.opaque or () if key in body}
            if refused and "messages" in body:
                self._unwanted |= refused
                return RequestFailed(Cause.OUTAGE, str(failure), wait=0)
        if response.status in (401, 403) and not self._has_key:
            failure.advice = "No key was sent: name its variable with --api-key-env."
            if os.environ.get("OPENAI_API_KEY"):
                failure.advice += " OPENAI_API_KEY goes to this host only if you name it."
        return failure


def _opening(model: Model) -> bytes:
    """The start of every request's body, up to the tools."""
    params = {name: value for name, value in model.params.items() if value is not None}
    for name, harmless in (("model", None), ("messages", None), ("tools", None), ("stream", False), ("n", 1)):
        if params.get(name, harmless) != harmless:
            raise InputError(f"statebox sets the parameter {name!r} of {model.name} itself. Leave it out.")
    try:
        return wire.encode(params | {"model": model.name})[:-1]
    except TypeError as error:
        raise InputError(f"The parameters of {model.name} are not JSON: {error}.") from None


def _proxy_for(url: URL) -> str | None:
    if is_loopback(str(url)) or proxy_bypass(url.host_port_subcomponent or ""):
        return None
    proxy = getproxies().get(url.scheme)
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"
