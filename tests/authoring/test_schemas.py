import json
import re

import pytest
import yaml
from jsonschema import Draft7Validator

import statebox
from statebox.authoring.schemas import task_schema, world_schema
from statebox.tasks.expect import ENTRY_KEYS, MATCHER_KEYS
from statebox.tasks.task_file import REPLY_KEYS, TASK_KEYS, USER_KEYS
from statebox.tasks.world import WORLD_KEYS
from tests.tasks.worlds import SHOP, USER, refusal, shop_at


def test_the_schemas_know_exactly_the_loaders_keys():
    task = task_schema()
    assert set(world_schema()["properties"]) == set(WORLD_KEYS)
    assert set(task["properties"]) == set(TASK_KEYS)
    assert set(task["properties"]["user"]["properties"]) == set(USER_KEYS)
    assert set(task["properties"]["reply"]["properties"]) == set(REPLY_KEYS)
    assert set(task["definitions"]["value"]["anyOf"][1]["properties"]) == set(MATCHER_KEYS)
    assert [
        (set(entry["required"]), set(entry["properties"])) for entry in task["definitions"]["entry"]["anyOf"]
    ] == [({kind, *needed}, {kind, *needed, *optional}) for kind, (needed, optional) in ENTRY_KEYS.items()]


def test_each_file_from_init_names_a_schema_that_it_meets(tmp_path):
    files = [path for path in statebox.init(tmp_path) if path.suffix == ".yaml"]
    assert len(files) == 3
    for path in files:
        named = re.match(r"# yaml-language-server: \$schema=(.*)", path.read_text())[1]
        schema = json.loads((path.parent / named).read_text())
        Draft7Validator.check_schema(schema)
        Draft7Validator(schema).validate(yaml.load(path.read_text(), yaml.BaseLoader))


@pytest.mark.parametrize("path", sorted(SHOP.rglob("*.yaml")), ids=lambda path: path.stem)
def test_the_shop_meets_the_schemas(path):
    schema = world_schema() if path.stem == "world" else task_schema()
    Draft7Validator(schema).validate(yaml.load(path.read_text(), yaml.BaseLoader))


@pytest.mark.parametrize(
    "task",
    [
        "tags: [a]",
        "expect: []\nreplies: {}",
        "expect: [{update: orders, set: {status: x}}]",
        "expect: [{insert: orders, values: {status: {like: x}}}]",
        "expect: [{either: [[]]}]",
        "reference: [{say: a, refund: {}}]",
    ],
)
def test_the_schema_and_the_loader_both_refuse(tmp_path, task):
    assert not Draft7Validator(task_schema()).is_valid(yaml.safe_load(USER + task))
    assert "a.yaml:" in refusal(shop_at(tmp_path, {"tasks/a.yaml": USER + task}))
