// statebox run examples/shop --agent-command "node examples/agents/in_node.mjs"
// It needs Node.js 18 and no package. Any MCP client library can take the place of mcp() below.
import { readFileSync } from "node:fs";

const MODEL = process.env.AGENT_MODEL ?? "gpt-4.1";
const BASE_URL = process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1";
const OUTAGE = 75;
const turn = JSON.parse(readFileSync(0, "utf8"));

async function post(url, headers, body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json", ...headers } };
  const response = await fetch(url, { ...request, body: JSON.stringify(body) }).catch(() => null);
  if (response?.ok) return response.json();
  console.error(response ? `HTTP ${response.status}` : "no answer");
  process.exit(response?.status === 400 ? 1 : OUTAGE);
}

async function mcp(method, params) {
  const accept = { Accept: "application/json, text/event-stream" };
  const { result, error } = await post(turn.mcp_url, accept, { jsonrpc: "2.0", id: 1, method, params });
  if (error) throw new Error(error.message);
  return result;
}

async function run({ name, arguments: text }) {
  let parsed;
  try {
    parsed = JSON.parse(text);
  } catch {
    return "Error: the arguments are not JSON.";
  }
  return (await mcp("tools/call", { name, arguments: parsed })).content[0].text;
}

const tools = (await mcp("tools/list", {})).tools.map(({ name, description, inputSchema }) => ({
  type: "function",
  function: { name, description, parameters: inputSchema },
}));
const messages = [{ role: "system", content: turn.system }, ...turn.messages];
const key = { Authorization: `Bearer ${process.env.OPENAI_API_KEY}` };
const usage = [];
for (;;) {
  const answer = await post(`${BASE_URL}/chat/completions`, key, { model: MODEL, messages, tools });
  const { message } = answer.choices[0];
  const { prompt_tokens, completion_tokens, prompt_tokens_details } = answer.usage ?? {};
  const cached_tokens = prompt_tokens_details?.cached_tokens;
  usage.push({ model: MODEL, input_tokens: prompt_tokens, output_tokens: completion_tokens, cached_tokens });
  if (!message.tool_calls?.length) {
    console.log(JSON.stringify({ reply: message.content, usage }));
    break;
  }
  messages.push(message);
  for (const call of message.tool_calls) {
    messages.push({ role: "tool", tool_call_id: call.id, content: await run(call.function) });
  }
}
