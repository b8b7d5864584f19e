"use strict";

const { ProfileError, SimulatorError, TimeoutError, requireKnownKeys } = require("./lib/errors.js");
const { withFiles } = require("./lib/profile-files.js");
const { findService } = require("./lib/service.js");
const { Simulator } = require("./lib/simulator.js");
const { scopeOf } = require("./lib/test-scope.js");

const OPTIONS = ["params", "seed", "clock", "name", "redact", "tls", "test", "mustFire"];

// Python's `Simulator` takes these, but they belong to a whole `serve`.
const FLAGS = { upstream: "--upstream", upstreamHeaders: "--upstream-header" };

async function start(profile = "healthy", options = {}) {
  for (const [option, flag] of Object.entries(FLAGS)) {
    if (options?.[option] === undefined) continue;
    throw new TypeError(`\`${option}\` is not an option of start: run the tests under \`mcp-simulator run ${flag} ...\``);
  }
  requireKnownKeys(options, OPTIONS, "an option of start");
  // `params` is also a key of a profile.
  const misplaced = ["profile", ...OPTIONS].find((key) => key !== "params" && Object.hasOwn(Object(profile), key));
  if (misplaced) throw new TypeError(`\`${misplaced}\` is not a key of a profile: call start(profile, options)`);
  const { test, mustFire, ...settings } = options;
  if (mustFire && test === undefined) throw new TypeError("`mustFire` is checked when a test ends, so it needs `test`");
  const wanted = { ...withFiles(profile), ...settings };
  const create = async (group) => Simulator.create(await findService(), wanted, group);
  return test === undefined ? create() : scopeOf(test).adopt(create, mustFire ?? true);
}

module.exports = { start, ProfileError, SimulatorError, TimeoutError };
