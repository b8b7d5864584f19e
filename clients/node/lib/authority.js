// The file of the simulator's certificate authority, on this machine.
"use strict";

const { existsSync, mkdtempSync, rmSync, writeFileSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { join } = require("node:path");

// By the simulator's own path, which is new each time that it starts.
const copies = new Map();

// Gives `path`, or a copy that lasts until exit if the simulator runs elsewhere, as in a container.
async function localCaFile(path, control) {
  if (existsSync(path)) return path;
  if (!copies.has(path)) {
    const pem = await control.call("GET", "ca.pem");
    if (!copies.has(path)) copies.set(path, keepUntilExit(pem));
  }
  return copies.get(path);
}

function keepUntilExit(pem) {
  const folder = mkdtempSync(join(tmpdir(), "mcp-simulator-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  writeFileSync(join(folder, "ca.pem"), pem);
  return join(folder, "ca.pem");
}

module.exports = { localCaFile };
