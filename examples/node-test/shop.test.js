import assert from "node:assert/strict";
import { test } from "node:test";

import { start } from "mcp-simulator";

import { Shop } from "./shop.js";

async function connected(t, server) {
  const shop = new Shop(server.url);
  t.after(() => shop.close());
  await shop.connect();
  return shop;
}

test("places an order once, though the session was lost", async (t) => {
  const server = await start("healthy", { test: t });
  const shop = await connected(t, server);
  await server.do("expire_sessions");

  assert.match(await shop.call("create_order", { item: "lamp" }), /lamp/);

  assert.equal(await server.executions("create_order"), 1);
  await server.assertClientOk();
});

test("survives half an hour of silence", async (t) => {
  const server = await start("session-expiry:idle", { params: { idle: "30m" }, clock: "manual", test: t });
  const shop = await connected(t, server);
  await server.advance("31m");

  assert.equal(await shop.call("echo", { text: "still here" }), "still here");

  assert.equal((await server.status()).sessions.length, 2);
  await server.assertClientOk();
});

test("tells the server when the user gives up on a call", async (t) => {
  const rules = [{ when: { method: "tools/call" }, do: [{ hold: "busy" }] }];
  const server = await start({ rules }, { test: t });
  const shop = await connected(t, server);
  const user = new AbortController();

  const call = shop.call("create_order", { item: "lamp" }, user.signal);
  await server.waitFor({ gate: "busy", timeout: "30s" });
  user.abort();

  await assert.rejects(call);
  await server.waitFor({ kind: "cancelled", timeout: "30s" });
  await server.do({ release: "busy" });
  assert.equal(await server.executions("create_order"), 0);
  await server.assertClientOk();
});
