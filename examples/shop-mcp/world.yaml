# The shop, with its tools in a Node MCP server. Run `npm install` in this folder first.
# For Postgres, load postgres.sql into a database and write: database: ${SHOP_DATABASE_URL}
database: ../shop/schema.sql
tools:
  command: node server.js
  stateless: true
policy: ../shop/policy.md
now: 2026-03-02T09:00:00Z
ignore: [tickets.summary]
