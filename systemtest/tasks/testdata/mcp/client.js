// @ts-check
// Two agents on the official TypeScript SDK, one on stdio and one over HTTP.
// Usage, in a folder of the project "shop": node client.js MESHD URL, with the token in TOKEN.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

/** @typedef {{status: string, id?: string, result?: string, blockers?: {owner: string}[], task?: {payload: string}}} Result */

/** @param {import("@modelcontextprotocol/sdk/shared/transport.js").Transport} transport */
async function connect(transport) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  const { tools } = await client.listTools();
  assert.ok(tools.some((tool) => tool.name === "claim"));
  return client;
}

/**
 * @param {Client} client
 * @param {string} name
 * @param {Record<string, unknown>} args
 * @param {string} [status]
 */
async function call(client, name, args, status = "ok") {
  const reply = await client.callTool({ name, arguments: args });
  const result = /** @type {Result} */ (reply.structuredContent);
  assert.equal(result?.status, status, JSON.stringify(reply));
  assert.ok(!reply.isError);
  return result;
}

const [command, url] = process.argv.slice(2);
const env = /** @type {Record<string, string>} */ ({ ...process.env, MESHD_AGENT: "near" });
const near = await connect(new StdioClientTransport({ command, args: ["mcp"], env }));
const headers = { Authorization: `Bearer ${process.env.TOKEN}` };
const http = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
const far = await connect(http);

await call(near, "claim", { paths: ["a.ts"] });
const busy = await call(far, "claim", { paths: ["a.ts"], project: "shop" }, "busy");
assert.equal(busy.blockers?.[0].owner, "near");
await call(near, "release", {});
await call(far, "claim", { paths: ["a.ts"], project: "shop" });

const { id } = await call(near, "add_task", { payload: "hello" });
const { task } = await call(far, "next_task", { wait: 30 });
await call(far, "finish_task", { result: task?.payload.toUpperCase() });
console.log((await call(near, "wait_task", { id })).result);

await http.terminateSession();
await call(near, "claim", { paths: ["a.ts"], wait: 30 });
await Promise.all([near.close(), far.close()]);
