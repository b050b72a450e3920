// The shop's tools as an ordinary MCP server. It knows nothing of statebox.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

import { connect } from "./database.js";

const query = await connect(process.env.DATABASE_URL);
const server = new McpServer({ name: "shop", version: "1.0.0" });
const text = z.string();
const whole = z.number().int();

// The statement takes the arguments in the order in which `inputSchema` lists them.
function tool(name, description, inputSchema, sql) {
  server.registerTool(name, { description, inputSchema }, async (given) => {
    const [row] = await query(sql, Object.keys(inputSchema).map((key) => given[key]));
    return { content: [{ type: "text", text: row ? JSON.stringify(row) : "no such record" }], isError: !row };
  });
}

tool("get_order", "Look up an order by its number.",
  { order_id: text },
  "SELECT * FROM orders WHERE id = $1");
tool("set_address", "Change where an order ships.",
  { order_id: text, address: text },
  "UPDATE orders SET address = $2 WHERE id = $1 RETURNING *");
tool("send_replacement", "Ship an order again, free of charge.",
  { order_id: text },
  "UPDATE orders SET status = 'replacing' WHERE id = $1 RETURNING *");
tool("open_ticket", "Open a support ticket about an order.",
  { order_id: text, summary: text },
  "INSERT INTO tickets (order_id, summary) VALUES ($1, $2) RETURNING *");
tool("set_ticket_status", "Move a ticket to another status.",
  { ticket_id: whole, status: z.enum(["open", "hold", "solved"]) },
  "UPDATE tickets SET status = $2 WHERE id = $1 RETURNING *");
tool("refund", "Pay money back under a ticket.",
  { ticket_id: whole, amount_cents: whole },
  "INSERT INTO refunds (ticket_id, amount_cents) VALUES ($1, $2) RETURNING *");
tool("void_refund", "Take a refund back.",
  { refund_id: whole },
  "DELETE FROM refunds WHERE id = $1 RETURNING *");

process.stdin.on("end", () => process.exit());
await server.connect(new StdioServerTransport());
