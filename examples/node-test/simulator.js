// All that a test needs of the control API. Copy this file into your project.
import assert from "node:assert/strict";

const { MCP_SIMULATOR_URL = "http://127.0.0.1:8642/mcp", MCP_SIMULATOR_TOKEN } = process.env;
const CONTROL_URL = process.env.MCP_SIMULATOR_CONTROL_URL ?? new URL("/control", MCP_SIMULATOR_URL);

async function control(method, path, body) {
  const headers = { "content-type": "application/json" };
  if (MCP_SIMULATOR_TOKEN) headers.authorization = `Bearer ${MCP_SIMULATOR_TOKEN}`;
  const url = `${CONTROL_URL}/${path}`;
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${url} gave ${response.status}: ${text}`);
  return JSON.parse(text);
}

// A server that shares nothing with any other test's. Options: profile, params, seed, clock.
export async function startServer(options = {}) {
  const { name, url } = await control("POST", "servers", options);
  const path = `servers/${encodeURIComponent(name)}`;
  const status = () => control("GET", path);
  return {
    url,
    status,
    do: (...steps) => control("POST", `${path}/do`, steps),
    advance: (by) => control("POST", `${path}/advance`, { by }),
    waitFor: (fields) => control("POST", `${path}/wait`, fields),
    async assertClientOk() {
      const { errors, unfired } = await status();
      assert.deepEqual(errors, [], "the simulator had an error");
      assert.deepEqual(unfired, {}, "a fault never fired, so the test proves nothing");
      const verdicts = await control("GET", `${path}/verdicts`);
      assert.deepEqual(verdicts.filter(({ verdict }) => verdict === "fail"), []);
    },
  };
}
