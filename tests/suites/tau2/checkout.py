"""Writes a small checkout with tau2-bench's layout, from the modules in `imitation`."""

import json
from pathlib import Path

_IMITATION = Path(__file__).with_name("imitation")
_NOT_FOR_IMPORT = "import a_model_client_that_is_not_installed\n"
_CODE = {
    "__init__.py": _NOT_FOR_IMPORT,
    "config.py": "DEFAULT_MAX_STEPS = 20\nDEFAULT_MAX_ERRORS = 3\n"
    "DEFAULT_LLM_USER = 'their-user'\nDEFAULT_LLM_NL_ASSERTIONS = 'their-judge'\n",
    "utils/__init__.py": "from tau2.framework import DATA_DIR, load_file\n",
    "data_model/tasks.py": "from tau2.framework import EvaluationCriteria, InitialState, Task\n",
    "agent/llm_agent.py": _NOT_FOR_IMPORT
    + "AGENT_INSTRUCTION = ' Help. '.strip()\nSYSTEM_PROMPT = '{agent_instruction} {domain_policy}'\n",
    "orchestrator/orchestrator.py": "DEFAULT_FIRST_AGENT_MESSAGE = AssistantMessage(content='Good day.')\n",
    "user/user_simulator.py": "SYSTEM_PROMPT = '{global_user_sim_guidelines_with_persona}[{instructions}]'\n",
    "user/user_simulator_base.py": "STOP = '<bye>'\nTRANSFER = '<moved>'\nOUT_OF_SCOPE = '<lost>'\n",
    "domains/banking_knowledge/environment.py": _NOT_FOR_IMPORT,
}


def action(name, requestor="assistant", **arguments):
    return {"name": name, "arguments": arguments, "requestor": requestor}


def function(env_type, func_name, **arguments):
    return {"env_type": env_type, "func_name": func_name, "arguments": arguments}


def task(id, *actions, start=None, **criteria):
    return {"id": id, "initial_state": start, "evaluation_criteria": {"actions": list(actions), **criteria}}


def member(id, town):
    return {"member_id": id, "address": {"street": "1 High St", "town": town}}


_MOVE = action("move", member_id="ann", street="2 Low Rd", town="Leeds")
_SAVED = [
    {"role": "user", "content": "Credit, please."},
    {"role": "assistant", "tool_calls": [{"id": "h1", **action("set_credit", member_id="ann", credit=5.0)}]},
    {"role": "tool", "id": "h1", "content": "Set", "requestor": "assistant"},
    {"role": "assistant", "content": "Done. Anything else?"},
    {"role": "user", "content": "I have moved."},
]
RETAIL = [
    task("move", action("get_member", member_id="nobody"), _MOVE),
    task("credit", action("set_credit", member_id="ann", credit=10.0), communicate_info=["1250"]),
    task("send", action("send", member_id="ann", title="Emma"), action("send", member_id="ann", title="Kim")),
    task("judged", _MOVE, nl_assertions=["The agent apologises."], reward_basis=["DB", "NL_ASSERTION"]),
    task("unjudged", _MOVE, nl_assertions=["The agent sings."], communicate_info=["la"], reward_basis=["DB"]),
    task("broken", action("move", member_id="nobody", street="x", town="y"), _MOVE),
    task("resumed", _MOVE, start={"message_history": _SAVED}),
    task("seeded", start={"initialization_data": {"agent_data": {"members": {"cy": member("cy", "Hull")}}}}),
    task("spare", _MOVE),
]
_ONLINE = [function("user", "is_online")]
_BARRED = {"initialization_actions": [function("assistant", "bar", account_id="A1")]}
TELECOM = [
    task(
        "[offline]barred|off",
        action("unbar", account_id="A1"),
        action("press_power", "user"),
        start={
            "initialization_actions": [*_BARRED["initialization_actions"], function("user", "press_power")]
        },
        env_assertions=_ONLINE,
        reward_basis=["ENV_ASSERTION"],
    ),
    task("hopeless", action("escalate"), start=_BARRED, reward_basis=["ACTION"]) | {"user_tools": []},
]
_DATA = {
    "retail/db.json": {"members": {"ann": member("ann", "Leeds"), "bo": member("bo", "York")}},
    "retail/tasks.json": RETAIL,
    "retail/split_tasks.json": {"base": [t["id"] for t in RETAIL[:-1]], "test": ["move", "spare"]},
    "airline/tasks.json": [task("0")],
    "airline/split_tasks.json": {"base": ["0"]},
    "telecom/tasks.json": TELECOM,
}


def write_checkout(root):
    files = {f"src/tau2/{name}": text for name, text in _CODE.items()}
    files["src/tau2/framework.py"] = (_IMITATION / "framework.py").read_text()
    for domain, source in (("retail", "retail"), ("airline", "retail"), ("telecom", "telecom")):
        files[f"src/tau2/domains/{domain}/environment.py"] = (_IMITATION / f"{source}.py").read_text()
    files |= {f"data/tau2/domains/{name}": json.dumps(value) for name, value in _DATA.items()}
    files["data/tau2/user_simulator/simulation_guidelines.md"] = "Play a {customer}."
    files["data/tau2/user_simulator/simulation_guidelines_tools.md"] = "Play a customer with hands."
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root
