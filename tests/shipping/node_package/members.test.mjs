// Each member of the package, under node:test with the official SDK.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { createRequire } from "node:module";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import * as imported from "mcp-simulator";

const { start, ProfileError, SimulatorError, TimeoutError } = imported;

async function connect(t, server, transport = new StreamableHTTPClientTransport(new URL(server.url))) {
  const client = new Client({ name: "test", version: "1" });
  t.after(() => client.close());
  await client.connect(transport);
  return async (name, args = {}) => (await client.callTool({ name, arguments: args })).content[0].text;
}

async function post(server, body, headers = {}) {
  headers = { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers };
  const response = await fetch(server.url, { method: "POST", headers, body });
  await response.text();
  return response;
}

test("import and require give the same things", () => {
  assert.deepEqual({ ...imported }, createRequire(import.meta.url)("mcp-simulator"));
});

test("the three transports reach one server, and no other", async (t) => {
  const [server, other] = await Promise.all([start("healthy", { test: t }), start(undefined, { test: t })]);
  const [command, ...args] = server.command;
  for (const transport of [undefined, new SSEClientTransport(new URL(server.sseUrl)), new StdioClientTransport({ command, args })]) {
    assert.equal(await (await connect(t, server, transport))("echo", { text: "hi" }), "hi");
  }
  assert.deepEqual((await server.status()).sessions.map((each) => each.transport), ["http", "sse", "stdio"]);
  assert.deepEqual([await server.executions("echo"), await other.executions("echo")], [3, 0]);
  assert.equal(new URL(server.url).origin, new URL(other.url).origin);
  await server.assertClientOk();
});

test("rules, gates, the clock and reset", async (t) => {
  const server = await start("session-expiry:idle", { params: { idle: "30m" }, clock: "manual", seed: 3, test: t });
  assert.equal(await server.addRule({ name: "busy", when: { method: "tools/call" }, do: { hold: "gate" } }), "busy");
  assert.deepEqual(Object.keys(await server.unfired()), ["expire", "busy"]);
  const call = await connect(t, server);
  const reply = call("echo", { text: "late" });
  const held = await server.waitFor({ gate: "gate", timeout: "1m" });
  assert.equal((await server.waitFor("tools/call")).name, "echo");
  await server.do([{ release: "gate" }]);
  assert.equal(await reply, "late");
  assert.deepEqual((await server.journal({ after: held.seq, kind: "exec*" })).map(({ name }) => name), ["echo"]);
  await server.advance("31m");
  await assert.rejects(call("echo", { text: "x" }), { status: 404 });
  await server.reset();
  assert.deepEqual(await server.journal({ method: "tools/call" }), []);
});

test("a failed assertion explains itself, and a stopped server can still be read", async () => {
  const server = await start();
  await post(server, "{nonsense");
  for (const isRunning of [true, false]) {
    const message = /^fail sends-valid-messages: .*Fix: .*Timeline of server-\d+:.*started with healthy.*nonsense/s;
    await assert.rejects(server.assertClientOk(), { name: "AssertionError", message });
    await server.assertClientOk({ ignore: ["sends-valid-messages"] });
    assert.equal((await server.journal({ kind: "sent", status: 400 })).length, 1);
    assert.equal(await server.executions("echo"), 0);
    await server.stop();
    if (!isRunning) await assert.rejects(server.do("expire_sessions"), SimulatorError);
  }
  assert.equal((await post(server, "{}")).status, 404);
});

test("redact hides a value of ours", async (t) => {
  const server = await start("healthy", { redact: ["text"], test: t });
  await post(server, '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"private"}}}');
  assert.match((await server.waitFor("tools/call")).message.params.arguments.text, /^\[redacted/);
});

test("strict fails on a warning", async (t) => {
  const server = await start({ rules: [{ when: { method: "tools/call" }, do: [{ reply: { status: 503 } }] }] }, { test: t });
  const call = await connect(t, server);
  for (let i = 0; i < 12; i++) await assert.rejects(call("echo", { text: "again" }));
  await server.assertClientOk();
  await assert.rejects(server.assertClientOk({ strict: true }), /warn backs-off/);
});

test("a call that was not recorded is no pass", async () => {
  const server = await start({ tools: { find: { results: [{ arguments: { id: 7 }, result: "lamp" }] } } });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(server.url)));
  await client.callTool({ name: "find", arguments: { id: 7 } });
  await server.assertClientOk();
  await assert.rejects(client.callTool({ name: "find", arguments: { id: "\x9b2J" } }));
  await client.close();
  await server.stop();
  await assert.rejects(server.assertClientOk(), { name: "AssertionError", message: /^[^\x9b]*Record again[^\x9b]*$/ });
  assert.equal((await server.journal({ kind: "unrecorded" })).length, 1);
});

test("a kind of entry from a newer simulator can be searched for", () => {
  const { entriesMatching } = createRequire(import.meta.url)("./node_modules/mcp-simulator/lib/query.js");
  const entries = [{ seq: 1, kind: "start" }, { seq: 2, kind: "novel" }];
  assert.deepEqual(entriesMatching(entries, { kind: "novel" }), [entries[1]]);
});

test("a test's servers are judged together, even once one has stopped", async (t) => {
  const [first, second] = [await start("healthy", { test: t }), await start("healthy", { test: t })];
  await Promise.all([connect(t, first), connect(t, second)]);
  const borrowed = { "mcp-session-id": (await first.status()).sessions[0].id, "mcp-protocol-version": "2025-11-25" };
  await post(second, '{"jsonrpc":"2.0","id":9,"method":"ping"}', borrowed);
  const accusation = async () => (await second.verdicts()).find(({ check }) => check === "keeps-sessions-apart");
  const before = await accusation();
  assert.deepEqual([before.verdict, before.message.includes(first.name)], ["fail", true]);
  await Promise.all([first.stop(), second.stop()]);
  assert.deepEqual(await accusation(), before);
});

test("a journal that has lost entries is no pass", async (t) => {
  const server = await start("healthy", { test: t });
  const call = await connect(t, server);
  while ((await server.timeline()).includes("started with")) await call("echo", { text: "x".repeat(12_000_000) });
  await assert.rejects(server.assertClientOk(), { name: "SimulatorError", message: /incomplete: the journal has lost/ });
  await server.reset();
});

test("profile files load as people save them, with those that they extend", async (t) => {
  const folder = `profiles ${process.pid}`;
  mkdirSync(`${folder}/more`, { recursive: true });
  writeFileSync(`${folder}/base.json`, '\ufeff{"tools": {"first": {"result": "é"}}}');
  writeFileSync(`${folder}/more/middle.yml`, "extends: ['../base.json'] # a note\r\n");
  const top = "\ufeffextends:\n  # a note\n  - healthy\n  - more/middle.yml\nvariants: {loud: {tools: {first: {result: É}}}}\n";
  writeFileSync(`${folder}/top.yaml`, top, "utf16le");
  for (const [profile, result] of [
    [`${folder}/top.yaml`, "é"],
    [["healthy", `./${folder}/top.yaml:loud`], "É"],
    [pathToFileURL(`${folder}/top.yaml`), "é"],
    [{ extends: `${folder}/top.yaml` }, "é"],
  ]) {
    assert.equal(await (await connect(t, await start(profile, { test: t })))("first"), result);
  }
  writeFileSync("saved.txt", '{"tools": [{"name": "saved", "inputSchema": {"type": "object"}}]}');
  assert.match(await (await start("saved.txt", { test: t })).timeline(), /started with saved/);
  writeFileSync(`${folder}/bad.yaml`, "summary: x\nrulez: []");
  await assert.rejects(start(`${folder}/bad.yaml`), { name: "ProfileError", message: /bad.yaml:2.*`rules`/ });
});

test("mistakes are refused by name", async (t) => {
  const server = await start("healthy", { test: t });
  for (const [mistake, type, message] of [
    [() => start("sesion-expiry"), ProfileError, /did you mean `session-expiry`/],
    [() => start("absent.yaml"), ProfileError, /cannot read .*absent.yaml/],
    [() => start("healthy", { clok: "manual" }), TypeError, /did you mean `clock`/],
    [() => start("healthy", { upstream: "node shop.js" }), TypeError, /mcp-simulator run --upstream/],
    [() => start({ clock: "manual" }), TypeError, /start\(profile, options\)/],
    [() => start({ tools: { add: { result: () => 1 } } }), TypeError, /`result` is a value of type Function/],
    [() => start("healthy", { test: {} }), TypeError, /node:test or vitest/],
    [() => start("healthy", { name: server.name }), SimulatorError, /already exists/],
    [() => server.do("expire_session"), ProfileError, /expire_sessions/],
    [() => server.advance("1s"), SimulatorError, /manual/],
    [() => server.waitFor("ping", { timeout: 5000 }), TypeError, /needs a unit/],
    [() => server.waitFor("ping", { timeout: "1ms" }), TimeoutError, /started with healthy/],
    [() => server.journal({ kind: "recieved" }), TypeError, /did you mean `received`/],
    [() => server.journal({ metod: "ping" }), TypeError, /did you mean `method`/],
    [() => server.journal({ method: /tools/ }), TypeError, /as a wildcard/],
    [() => server.executions("create_ordr"), TypeError, /did you mean `create_order`/],
    [() => server.assertClientOk({ ignore: "back-off" }), TypeError, /did you mean `backs-off`/],
  ]) {
    await assert.rejects(mistake, (error) => (assert.match(error.message, message), error instanceof type));
  }
});

function statusOverTls(url, ca) {
  return new Promise((resolve, reject) => {
    const options = { method: "PUT", ca, agent: false };
    request(url, options, (response) => resolve(response.resume().statusCode)).on("error", reject).end();
  });
}

test("tls serves HTTPS, and a client that never got past it is not passed", async (t) => {
  const server = await start("healthy", { test: t, tls: true });
  await assert.rejects(statusOverTls(server.url), { code: "UNABLE_TO_VERIFY_LEAF_SIGNATURE" });
  await server.waitFor({ kind: "tls" });
  await assert.rejects(server.assertClientOk(), /no client got past TLS/);
  assert.equal(await statusOverTls(server.url, readFileSync(server.caFile)), 405);
  assert.equal((await start("healthy", { test: t })).caFile, undefined);
});

test("a bad certificate needs tls, and is then a fault like any other", async (t) => {
  const profile = { server: { tls: "expired" } };
  await assert.rejects(start(profile), /`tls: true`/);
  const server = await start(profile, { test: t, tls: true });
  await assert.rejects(statusOverTls(server.url, readFileSync(server.caFile)), { code: "CERT_HAS_EXPIRED" });
  await server.waitFor({ rule: "server.tls" });
  await server.assertClientOk({ strict: true });
});
