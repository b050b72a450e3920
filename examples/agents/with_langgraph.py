"""statebox run examples/shop --agent examples/agents/with_langgraph.py:agent"""

import os

from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from statebox import Turn

MODEL = os.environ.get("AGENT_MODEL", "gpt-4.1")


def as_tool(turn: Turn, spec) -> StructuredTool:
    def call(**arguments) -> str:
        return str(turn.call(spec.name, arguments))

    return StructuredTool(
        name=spec.name, description=spec.description, args_schema=spec.parameters, func=call
    )


def agent(turn: Turn) -> str:
    tools = [as_tool(turn, spec) for spec in turn.tools]
    model = ChatOpenAI(model=MODEL, use_responses_api=False).bind_tools(tools)

    def think(state: MessagesState) -> MessagesState:
        reply = model.invoke([("system", turn.system), *state["messages"]])
        used = reply.usage_metadata or {}
        cached = used.get("input_token_details", {}).get("cache_read", 0)
        turn.report_usage(used.get("input_tokens", 0), used.get("output_tokens", 0), cached, model=MODEL)
        return {"messages": [reply]}

    graph = StateGraph(MessagesState)
    graph.add_node("think", think)
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "think")
    graph.add_conditional_edges("think", tools_condition)
    graph.add_edge("tools", "think")
    # One tool at a time, in the order that the model chose.
    return graph.compile().invoke({"messages": turn.messages}, {"max_concurrency": 1})["messages"][-1].text
