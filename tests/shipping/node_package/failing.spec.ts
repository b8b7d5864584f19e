// Two of these fail on purpose.
import { start } from "mcp-simulator";
import { expect, test } from "vitest";

test("fails by itself", async (t) => {
  await start("slow-initialize", { test: t });
  expect(1).toBe(2);
});

test("never meets its fault", async (t) => {
  await start("session-expiry", { test: t });
});

test("need not meet its fault", async (t) => {
  await start("session-expiry", { test: t, mustFire: false });
});
