"""The matcher agrees with one that tries everything, on random schemas, outcomes and trials."""

from itertools import permutations, product

from hypothesis import given, settings
from hypothesis import strategies as st

from statebox.grading.derive import outcome_of
from statebox.grading.grader import Grader
from statebox.state.schema import Table
from statebox.tasks.outcome import Between, Delete, Either, Equals, Insert, OneOf, Ref, Standards, Update
from tests.grading.shop import Journal

STARTING = [{"id": "x", "v": 0, "link": None}, {"id": "y", "v": 0, "link": None}]


def ways(items):
    parts = [[w for o in i.options for w in ways(o)] if isinstance(i, Either) else [[i]] for i in items]
    return [[item for part in picked for item in part] for picked in product(*parts)]


def holds(matcher, value, named):
    match matcher:
        case Equals(wanted):
            return value == wanted
        case OneOf(options):
            return value in options
        case Between(low, high):
            return low <= value <= high
        case Ref(name, column):
            return name in named and value == named[name][column]


def brute_force(expect, final):
    new = [(table, row) for (table, _), row in final.items() if table != "old"]
    for way in ways(expect):
        inserts = [item for item in way if isinstance(item, Insert)]
        for order in permutations(new) if len(inserts) == len(new) else ():
            pairs = list(zip(inserts, order, strict=True))
            named = {item.name: row for item, (_, row) in pairs}
            if all(
                item.table == table and all(holds(m, row[c], named) for c, m in item.values.items())
                for item, (table, row) in pairs
            ) and all(starting_row_is_right(start, way, final, named) for start in STARTING):
                return True
    return False


def starting_row_is_right(start, way, final, named):
    row = final["old", start["id"]]
    about = [item for item in way if not isinstance(item, Insert) and item.key == (start["id"],)]
    if row is None:
        return about and all(isinstance(item, Delete) for item in about)
    if any(isinstance(item, Delete) for item in about):
        return False
    cells = [cell for item in about for cell in item.values.items()]
    unnamed = set(start) - {column for column, _ in cells}
    return all(holds(m, row[c], named) for c, m in cells) and all(row[c] == start[c] for c in unnamed)


def random_schema(chance):
    names = [f"t{i}" for i in range(chance.randint(1, 3))]
    schema = {"old": Table("old", {}, ("id",), references={"link": (names[0], "id")})}
    for name in names:
        references = {f"fk{i}": (chance.choice(names), "id") for i in range(chance.randint(0, 2))}
        schema[name] = Table(name, {}, ("id",), frozenset({"id"}), references)
    return schema


def random_rows(chance, schema):
    tables = [chance.choice(sorted(set(schema) - {"old"})) for _ in range(chance.randint(0, 6))]
    ids = [(table, tables[:index].count(table) + 1) for index, table in enumerate(tables)]

    def some(table):
        return chance.choice([id for t, id in ids if t == table] or [None])

    rows = {
        (table, id): {"id": id, "v": chance.randint(0, 2)}
        | {column: some(target) for column, (target, _) in schema[table].references.items()}
        for table, id in ids
    }
    for start in STARTING:
        options = [start, start, None, {**start, "v": 1}, {**start, "link": some("t0")}]
        rows["old", start["id"]] = chance.choice(options)
    return rows


def journal_of(rows, chance):
    journal = Journal(old=STARTING)
    for (table, id), row in chance.sample(list(rows.items()), len(rows)):
        if row is None:
            journal.delete(table, id)
        elif row not in STARTING:
            journal.insert(table, **row)
    return journal


def loosened(item, chance):
    if isinstance(item, Delete):
        return item
    values = {}
    for column, matcher in item.values.items():
        if column == "v":
            matcher = chance.choice([matcher, OneOf((matcher.value, chance.randint(0, 2))), Between(0, 1)])
        if chance.random() < 0.8:
            values[column] = matcher
    if isinstance(item, Insert):
        return Insert(item.table, values, item.name)
    return Update(item.table, item.key, item.before, values)


def renamed(rows, schema, chance):
    new = {table: dict(zip(range(1, 7), chance.sample(range(1, 7), 6), strict=True)) for table in schema}
    result = {}
    for (table, id), row in rows.items():
        links = {c: new[t].get(row[c]) for c, (t, _) in schema[table].references.items() if row}
        result[table, new[table].get(id, id)] = row and {**row, **links, "id": new[table].get(id, id)}
    return result


def disturbed(rows, schema, chance):
    (table, id), row = chance.choice(list(rows.items()))
    if row is None:
        return rows
    column = chance.choice(["v", *schema[table].references])
    target = schema[table].references.get(column, [None])[0]
    value = chance.choice([i for t, i in rows if t == target] or [None]) if target else chance.randint(0, 2)
    return {**rows, (table, id): {**row, column: value}}


def one_case(chance):
    schema = random_schema(chance)
    rows = random_rows(chance, schema)
    exact = outcome_of(journal_of(rows, chance), schema, Standards())
    assert (
        Grader(schema, Standards(), exact).findings(journal_of(renamed(rows, schema, chance), chance)) == []
    )
    expect = []
    for item in exact:
        options = [
            (loosened(item, chance),),
            chance.choice([(), (loosened(item, chance),), (Delete("old", ("y",)),)]),
        ]
        if chance.random() < 0.2:
            options[0] = (Either((options[0], ())),)
        expect.append(
            Either(tuple(chance.sample(options, 2))) if chance.random() < 0.25 else loosened(item, chance)
        )
    trial = renamed(rows, schema, chance)
    for _ in range(chance.randint(0, 2)):
        trial = disturbed(trial, schema, chance)
    passed = not Grader(schema, Standards(), expect).findings(journal_of(trial, chance))
    assert passed == brute_force(expect, trial)
    return passed


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.randoms(use_true_random=True))
def test_the_matcher_equals_brute_force(chance):
    assert {one_case(chance) for _ in range(60)} == {True, False}
