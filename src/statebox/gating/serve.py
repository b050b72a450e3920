"""Serve a gate: its tools to an agent on one port, and the review page on another."""

import os
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from statebox.errors import InputError
from statebox.gating.endpoint import PATH, AgentTools, Conversations
from statebox.gating.gate import Gate
from statebox.gating.review import ReviewPage
from statebox.hosting.address import TOKEN_VARIABLE, Address, token_from_environment
from statebox.hosting.background import Background
from statebox.hosting.endpoints import ToolEndpoints
from statebox.hosting.listener import listening

REVIEW_TOKEN_VARIABLE = "STATEBOX_REVIEW_TOKEN"


class GateServer(Background[tuple[str, str]]):
    def __init__(
        self,
        gate: Gate,
        host: str,
        ports: tuple[int, int],
        tokens: tuple[str | None, str | None],
        allowed_hosts: Sequence[str],
    ) -> None:
        token = tokens[0] or token_from_environment()
        given = tokens[1] or os.environ.get(REVIEW_TOKEN_VARIABLE, "").strip()
        self.review_token = given or secrets.token_urlsafe(24)
        self.made_its_token = not given
        if token == self.review_token:
            raise InputError(
                f"{REVIEW_TOKEN_VARIABLE} must differ from {TOKEN_VARIABLE}, or the agent could approve."
            )
        agent = Address(host, ports[0], token, tuple(allowed_hosts))
        reviewer = Address(host, ports[1], self.review_token, tuple(allowed_hosts))
        tools = AgentTools(gate)
        gate.prepare()
        super().__init__(_serving(tools, agent, ReviewPage(gate), reviewer))
        self.mcp_url, self.review_url = self._entered


@asynccontextmanager
async def _serving(
    tools: AgentTools, agent: Address, page: ReviewPage, reviewer: Address
) -> AsyncIterator[tuple[str, str]]:
    endpoints = ToolEndpoints()
    with endpoints.offering(tools.specs, tools.call, PATH):
        async with (
            endpoints.running(),
            listening(Conversations(endpoints), agent) as url,
            listening(page.app, reviewer) as review_url,
        ):
            yield url + PATH, review_url
