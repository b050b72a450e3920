"""Reading and writing rows. Names of tables and columns come from our code, never from an agent."""

from datetime import date
from typing import Annotated, Any

from pydantic import Field

from statebox import Database, ToolError

Row = dict[str, Any]
Dollars = Annotated[int, Field(gt=0)]


def select(db: Database, table: str, /, **where: Any) -> list[Row]:
    condition = " AND ".join(f"{column} = :{column}" for column in where)
    return db.query(f"SELECT * FROM {table} WHERE {condition} ORDER BY id", **where)


def search(db: Database, table: str, column: str, text: str) -> list[Row]:
    sql = f"SELECT * FROM {table} WHERE instr(lower({column}), lower(:text)) ORDER BY id LIMIT 50"
    return db.query(sql, text=text.strip())


def one(db: Database, table: str, id: object) -> Row:
    if rows := select(db, table, id=id):
        return rows[0]
    raise ToolError(f"{table} has no row with the id {id}")


def detail(db: Database, table: str, id: str, link: str, *children: str) -> Row | None:
    """A row, with the rows of other tables whose `link` column points to it."""
    for row in select(db, table, id=id):
        return row | {child: select(db, child, **{link: id}) for child in children}
    return None


def owned(db: Database, person_id: str, *tables: str) -> dict[str, list[Row]]:
    return {table: select(db, table, person_id=person_id) for table in tables}


def insert(db: Database, table: str, /, **row: Any) -> Row:
    columns, marks = ", ".join(row), ", ".join(f":{column}" for column in row)
    return db.query(f"INSERT INTO {table} ({columns}) VALUES ({marks}) RETURNING *", **row)[0]


def update(db: Database, table: str, id: object, /, **values: Any) -> Row:
    one(db, table, id)
    assignments = ", ".join(f"{column} = :{column}" for column in values)
    return db.query(f"UPDATE {table} SET {assignments} WHERE id = :id RETURNING *", id=id, **values)[0]


def adjust(db: Database, table: str, id: object, column: str, by: int) -> Row:
    return update(db, table, id, **{column: one(db, table, id)[column] + by})


def today(db: Database) -> str:
    return str(db.query("SELECT CURRENT_DATE AS today")[0]["today"])


def days_since(db: Database, day: str) -> int:
    return (date.fromisoformat(today(db)) - date.fromisoformat(day)).days
