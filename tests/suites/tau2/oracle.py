"""Puts questions to the real tau2 package. It runs in tau2's interpreter: `oracle.py QUESTION IN OUT`."""

import gc
import json
import sys
from functools import cache
from pathlib import Path

from tau2.agent.llm_agent import LLMAgent
from tau2.data_model.message import AssistantMessage, ToolCall, UserMessage
from tau2.data_model.simulation import SimulationRun
from tau2.evaluator.evaluator import EvaluationType, evaluate_simulation
from tau2.registry import registry
from tau2.runner.build import build_user


@cache
def tasks_of(domain):
    return {task.id: task for task in registry.get_tasks_loader(domain)(None)}


def opened(id):
    domain, _, name = id.partition("/")
    return domain, tasks_of(domain)[name].model_copy(deep=True), registry.get_env_constructor(domain)()


def reward(trial):
    """Play the calls in tau2's environment, and have its evaluator score them, with no judge."""
    domain, task, environment = opened(trial["task"])
    start = task.initial_state
    messages = list(start.message_history or []) if start else []
    if start:
        environment.set_state(start.initialization_data, start.initialization_actions, messages)
    results = []
    for number, (name, arguments, by_user) in enumerate(trial["calls"]):
        side, kind = ("user", UserMessage) if by_user else ("assistant", AssistantMessage)
        call = ToolCall(id=f"c{number}", name=name, arguments=arguments, requestor=side)
        messages += [kind(role=side, tool_calls=[call]), environment.get_response(call)]
        results.append(messages[-1].content)
    messages.append(AssistantMessage(role="assistant", content=trial["reply"]))
    task.evaluation_criteria.nl_assertions = None
    run = SimulationRun(
        id="",
        task_id=task.id,
        start_time="",
        end_time="",
        duration=0,
        termination_reason="user_stop",
        messages=messages,
    )
    try:
        score = evaluate_simulation(run, task, EvaluationType.ALL, solo_mode=False, domain=domain)
    except ValueError as error:
        return {"reward": None, "raised": str(error), "results": results}
    return {"reward": score.reward, "database": score.db_check.db_match, "results": results}


def prompts(id):
    _, task, environment = opened(id)
    agent = LLMAgent(environment.get_tools(), environment.get_policy(), llm="unused")
    user = build_user("user_simulator", environment, task, llm="unused")
    return [
        [player.system_prompt, [tool.openai_schema["function"] for tool in player.tools or ()]]
        for player in (agent, user)
    ]


if __name__ == "__main__":
    gc.freeze()
    gc.set_threshold(500_000)
    question, source, sink = sys.argv[1:]
    answer = {"reward": reward, "prompts": prompts}[question]
    Path(sink).write_text(json.dumps([answer(item) for item in json.loads(Path(source).read_text())]))
