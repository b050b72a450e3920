"""The same task for Inspect. Its state is a small dict, which asks less of it than a database would."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import ToolDef
from inspect_ai.util import store


async def look_up(order_id: int) -> str:
    address = store().get(str(order_id), f"{order_id} Oak Street")
    return json.dumps([{"id": order_id, "status": "packing", "address": address}])


async def readdress(order_id: int, address: str) -> str:
    store().set(str(order_id), address)
    return await look_up(order_id)


@scorer(metrics=[accuracy()])
def all_moved():
    async def score(state, target):
        return Score(value=int(dict(state.store.items()) == dict.fromkeys("1234567", "9 Elm Road")))

    return score


@task
def move_house():
    number = {"order_id": "Its number."}
    tools = [
        ToolDef(look_up, "get_order", "Look up an order by its number.", number),
        ToolDef(readdress, "set_address", "Change where an order ships.", number | {"address": "Where."}),
    ]
    policy = Path(__file__).with_name("policy.md").read_text(encoding="utf-8")
    return Task(
        dataset=[Sample("Please send orders 1 to 7 to 9 Elm Road.")],
        solver=[system_message(policy), use_tools(tools), generate()],
        scorer=all_moved(),
    )
