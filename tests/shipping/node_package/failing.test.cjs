// Two of these fail on purpose.
const assert = require("node:assert/strict");
const { test } = require("node:test");

const { start } = require("mcp-simulator");

test("fails by itself", async (t) => {
  await start("slow-initialize", { test: t });
  assert.equal(1, 2);
});

test("never meets its fault", async (t) => {
  await start("session-expiry", { test: t });
});

test("need not meet its fault", async (t) => {
  await start("session-expiry", { test: t, mustFire: false });
});
