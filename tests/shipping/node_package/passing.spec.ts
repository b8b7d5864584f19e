import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { start } from "mcp-simulator";
import { expect, test, vi } from "vitest";

test("needs neither real timers nor the real fetch", async (t) => {
  vi.useFakeTimers();
  vi.stubGlobal("fetch", undefined);
  t.onTestFinished(() => void vi.useRealTimers().unstubAllGlobals());
  await using server = await start();
  expect(await server.timeline()).toContain("started with healthy");
});

test.concurrent.for([1, 2, 3])("has a server of its own for %i calls", async (calls, t) => {
  const server = await start("healthy", { test: t });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(server.url)));
  for (let i = 0; i < calls; i++) await client.callTool({ name: "echo", arguments: { text: "hi" } });
  await client.close();
  t.expect(await server.executions("echo")).toBe(calls);
  await server.assertClientOk();
});

test("stops at the end of `await using`", async () => {
  let url: string;
  {
    await using server = await start("session-expiry", { clock: "manual" });
    url = server.url;
    expect((await fetch(url, { method: "POST" })).status).not.toBe(404);
  }
  expect((await fetch(url, { method: "POST" })).status).toBe(404);
});
