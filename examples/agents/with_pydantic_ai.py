"""statebox run examples/shop --agent examples/agents/with_pydantic_ai.py:agent"""

import os

from pydantic_ai import Agent, Tool

from statebox import Turn

MODEL = os.environ.get("AGENT_MODEL", "gpt-4.1")


def as_tool(turn: Turn, spec) -> Tool:
    async def call(**arguments) -> str:
        return str(await turn.acall(spec.name, arguments))

    return Tool.from_schema(call, spec.name, spec.description, spec.parameters, sequential=True)


async def agent(turn: Turn) -> str:
    tools = [as_tool(turn, spec) for spec in turn.tools]
    support = Agent(f"openai-chat:{MODEL}", instructions=turn.system, tools=tools)
    async with support:
        result = await support.run(turn.messages[-1]["content"], message_history=turn.memory.get("history"))
    turn.memory["history"] = result.all_messages()
    for message in result.new_messages():
        if message.kind == "response":
            used = message.usage
            turn.report_usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, model=MODEL)
    return result.output
