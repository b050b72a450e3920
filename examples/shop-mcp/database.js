// Opens DATABASE_URL, which is a Postgres URL or the path of a SQLite file.
// The function that it returns runs a statement with $1, $2... parameters and gives its rows.

export async function connect(address) {
  if (address.startsWith("postgres")) {
    const { default: pg } = await import("pg");
    const client = new pg.Client(address);
    await client.connect();
    return async (sql, values) => (await client.query(sql, values)).rows;
  }
  const { default: Sqlite } = await import("better-sqlite3");
  const file = new Sqlite(address);
  file.pragma("foreign_keys = ON");
  return async (sql, values) =>
    file.prepare(sql).all(Object.fromEntries(values.map((value, index) => [index + 1, value])));
}
