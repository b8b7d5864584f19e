// The `serve` that carries this process's servers: the one that the environment names, or else one of our own.
"use strict";

const childProcess = require("node:child_process");
// Taken now, before a test can install fake timers.
const { clearTimeout, setTimeout } = require("node:timers");

const { Control } = require("./control.js");
const { SimulatorError } = require("./errors.js");
const { findProgram, spawnArguments } = require("./program.js");

const SERVE = ["serve", "--port", "0", "--quiet", "--until-stdin-closes"];
const LAUNCH_SECONDS = 60;
const KEPT_OUTPUT = 4000;
const HOW_TO_INSTALL = `This package drives the Python program of the same name, which needs Python 3.11 or newer. Do one of these:
  - Install it from a checkout of mcp-simulator: \`pipx install PATH\`, \`uv tool install PATH\` or \`pip install PATH\`.
  - If it is in a virtual environment, activate that, or set MCP_SIMULATOR_BIN to the command's path.
  - Run it elsewhere, such as in Docker, and set MCP_SIMULATOR_URL to its MCP URL.`;

// Jest loads this file afresh, with new globals, for each test file. A built-in module is all that the loads share.
const launches = (childProcess[Symbol.for("mcp-simulator.launches")] ??= new Map());

const setting = (name) => process.env[`MCP_SIMULATOR_${name}`]?.trim() || undefined;

// Gives its `control`; whether it `isOurs`; and if not, the local `program`, should there be one.
async function findService() {
  const token = setting("TOKEN");
  const name = setting("BIN") ?? "mcp-simulator";
  const variable = ["CONTROL_URL", "URL"].find(setting);
  if (variable) {
    const advice = `Start the simulator there, or unset MCP_SIMULATOR_${variable} to have one started.`;
    const control = new Control(controlUrl(variable), token, () => advice, setting("CA_FILE"));
    return { control, isOurs: false, program: findProgram(name) };
  }
  const key = JSON.stringify([name, token]);
  if (!launches.has(key) || launches.get(key).hasEnded) launches.set(key, new Launch(name, token));
  const launch = launches.get(key);
  const url = await launch.url;
  if (url === undefined) throw new SimulatorError(`${launch.describe()}\n\n${HOW_TO_INSTALL}`);
  return { control: new Control(new URL("/control", url).href, token, () => launch.describe()), isOurs: true };
}

function controlUrl(variable) {
  const url = setting(variable);
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
    throw new SimulatorError(`MCP_SIMULATOR_${variable} must be a URL that starts with http:// or https://, not "${url}"`);
  }
  return variable === "URL" ? new URL("/control", url).href : url;
}

// A `serve` that ends when its stdin closes. Only this process holds that pipe, so not even SIGKILL leaves it behind.
class Launch {
  hasEnded = false;
  // A promise of its MCP URL, or of undefined if it did not start.
  url;
  #state;
  #output = "";

  constructor(name, token) {
    const program = findProgram(name);
    if (program === undefined) {
      const where = setting("BIN") ? "that MCP_SIMULATOR_BIN names" : "on the PATH";
      this.#end(`There is no command \`${name}\` ${where}.`);
      return;
    }
    const [file, words, options] = spawnArguments(program, SERVE);
    const env = { ...process.env, MCP_SIMULATOR_TOKEN: token ?? "" };
    this.#state = `\`${program} serve\` may have just ended.`;
    this.url = new Promise((resolve) => this.#watch(childProcess.spawn(file, words, { ...options, env }), program, resolve));
  }

  describe() {
    return this.#output.trim() ? `${this.#state} It printed:\n${this.#output.trim()}` : this.#state;
  }

  #end(state) {
    if (!this.hasEnded) this.#state = state;
    this.hasEnded = true;
  }

  #watch(child, program, resolve) {
    const settle = (url) => {
      clearTimeout(timer);
      // From here on it must not keep the test process alive.
      for (const handle of [child, child.stdin, child.stdout, child.stderr]) handle?.unref?.();
      resolve(url);
    };
    const fail = (what) => {
      this.#end(`\`${program} serve\` ${what}.`);
      settle(undefined);
    };
    const timer = setTimeout(() => {
      fail(`printed no URL within ${LAUNCH_SECONDS} s`);
      child.stdin.destroy();
      child.kill();
    }, LAUNCH_SECONDS * 1000);
    child.on("error", (error) => fail(`could not be run (${error.code})`));
    child.on("close", (status, signal) => fail(signal ? `was ended by ${signal}` : `exited with status ${status}`));
    const keep = (text) => (this.#output = (this.#output + text).slice(-KEPT_OUTPUT));
    child.stderr?.setEncoding("utf8").on("data", keep);
    let printed = "";
    child.stdout?.setEncoding("utf8").on("data", (text) => {
      // A wrapper or a version manager may print lines of its own first.
      printed = (printed + text).slice(-KEPT_OUTPUT);
      const url = /^(http:\S+\/mcp)\r?\n/m.exec(printed)?.[1];
      if (url === undefined) keep(text);
      else settle(url);
    });
  }
}

module.exports = { findService };
