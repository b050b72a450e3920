"""statebox run examples/shop --agent examples/agents/with_openai_agents.py:agent"""

import os

from agents import Agent, FunctionTool, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from openai import AsyncOpenAI

from statebox import Turn

MODEL = os.environ.get("AGENT_MODEL", "gpt-4.1")

set_tracing_disabled(True)  # It would upload every trial.


def as_tool(turn: Turn, spec) -> FunctionTool:
    async def call(context, arguments: str) -> str:
        return str(await turn.acall(spec.name, arguments))

    return FunctionTool(spec.name, spec.description, spec.parameters, call, strict_json_schema=False)


async def agent(turn: Turn) -> str:
    tools = [as_tool(turn, spec) for spec in turn.tools]
    async with AsyncOpenAI() as client:
        model = OpenAIChatCompletionsModel(MODEL, client)
        support = Agent("support", instructions=turn.system, tools=tools, model=model)
        result = await Runner.run(
            support, [*turn.memory.get("history", []), turn.messages[-1]], max_turns=100
        )
    turn.memory["history"] = result.to_input_list()
    for response in result.raw_responses:
        used = response.usage
        cached = used.input_tokens_details.cached_tokens
        turn.report_usage(used.input_tokens, used.output_tokens, cached, model=MODEL)
    return result.final_output
