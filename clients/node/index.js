"use strict";

const { ProfileError, SimulatorError, TimeoutError, requireKnownKeys } = require("./lib/errors.js");
const { withFiles } = require("./lib/profile-files.js");
const { findService } = require("./lib/service.js");
const { Simulator } = require("./lib/simulator.js");
const { scopeOf } = require("./lib/test-scope.js");

const OPTIONS = ["params", "seed", "clock", "name", "test", "mustFire"];

async function start(profile = "healthy", options = {}) {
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
