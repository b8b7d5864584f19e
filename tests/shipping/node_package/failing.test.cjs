// All but the last fail on purpose.
const assert = require("node:assert/strict");
const { test } = require("node:test");

const { start } = require("mcp-simulator");

test("fails by itself", async (t) => {
  await start("slow-initialize", { test: t });
  assert.equal(1, 2);
});

test("never meets its fault", async (t) => {
  const server = await start("session-expiry", { test: t });
  t.after(async () => console.log(`its own hook got ${(await fetch(server.url, { method: "PUT" })).status}`));
});

test("hangs", { timeout: 1 }, async (t) => {
  // The timer stands for a connection, without which Node would end the process.
  const timer = setInterval(() => {}, 1000);
  t.after(() => clearInterval(timer));
  await start("lost-reply", { test: t });
  await new Promise(() => {});
});

test("calls what was not recorded", async (t) => {
  const server = await start({ server: { session_ids: false }, tools: { find: { results: [] } } }, { test: t, mustFire: false });
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "find" } });
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  await (await fetch(server.url, { method: "POST", headers, body })).text();
});

test("need not meet its fault", async (t) => {
  await start("session-expiry", { test: t, mustFire: false });
});
