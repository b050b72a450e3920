"""A domain's tasks, tools and prompts as plain data, in the shape of `catalog.Domain`."""

import json
from typing import Any

from statebox.suites.tau2.worker.package import Package

_SCENARIO = "\0"


def describe(
    package: Package, environment: Any, tasks: list[Any], splits: dict[str, list[str]]
) -> dict[str, Any]:
    instruction, template = package.constants("agent/llm_agent.py", "AGENT_INSTRUCTION", "SYSTEM_PROMPT")
    (greeting,) = package.constants(
        "orchestrator/orchestrator.py", "DEFAULT_FIRST_AGENT_MESSAGE", AssistantMessage=dict
    )
    config = package.module("config")
    return {
        "system": template.format(agent_instruction=instruction, domain_policy=environment.get_policy()),
        "greeting": greeting["content"],
        "user_prompt": _user_prompt(package, "simulation_guidelines.md"),
        "user_prompt_with_tools": _user_prompt(package, "simulation_guidelines_tools.md"),
        "leave_markers": package.constants("user/user_simulator_base.py", "STOP", "TRANSFER", "OUT_OF_SCOPE"),
        "tools": _tools(environment.tools),
        "user_tools": _tools(environment.user_tools),
        "max_steps": config.DEFAULT_MAX_STEPS,
        "max_errors": config.DEFAULT_MAX_ERRORS,
        "user_model": config.DEFAULT_LLM_USER,
        "judge_model": config.DEFAULT_LLM_NL_ASSERTIONS,
        "splits": splits,
        "tasks": [_task(task) for task in tasks],
    }


def _user_prompt(package: Package, guidelines_file: str) -> list[str]:
    """What comes before a task's scenario, and what comes after."""
    (template,) = package.constants("user/user_simulator.py", "SYSTEM_PROMPT")
    path = package.module("utils").DATA_DIR / "tau2" / "user_simulator" / guidelines_file
    guidelines = path.read_text(encoding="utf-8").replace("<PERSONA_GUIDELINES>", "")
    prompt: str = template.format(global_user_sim_guidelines_with_persona=guidelines, instructions=_SCENARIO)
    return prompt.split(_SCENARIO)


def _tools(toolkit: Any) -> list[dict[str, Any]]:
    return [
        {**json.loads(json.dumps(tool.openai_schema["function"])), "writes": toolkit.tool_mutates_state(name)}
        for name, tool in (toolkit.get_tools() if toolkit else {}).items()
    ]


def _task(task: Any) -> dict[str, Any]:
    instructions = task.user_scenario.instructions
    # A message is stamped with the time at which it was read, which would change the task's hash.
    unstamped = {"message_history": {"__all__": {"timestamp"}}}
    return {
        "id": task.id,
        "scenario": str(task.user_scenario),
        "wants": getattr(instructions, "reason_for_call", instructions),
        "knows": getattr(instructions, "known_info", None) or "",
        "user_tools": task.user_tools,
        "start": task.initial_state.model_dump_json(exclude=unstamped) if task.initial_state else "{}",
        "criteria": task.evaluation_criteria.model_dump_json() if task.evaluation_criteria else "{}",
    }
