// Ties servers to a test: they stop when it ends, a failure shows their timelines, and a pass needs their faults to have fired.
"use strict";

const { SimulatorError } = require("./errors.js");
const { Group, titledTimeline } = require("./simulator.js");

const scopes = new WeakMap();

// What we need of a test's context, in the same terms for each runner.
function runnerOf(test) {
  if (typeof test?.onTestFinished === "function" && test.task) {
    return {
      afterTest: (work) => test.onTestFinished(work),
      hasPassed: () => test.task.result?.state === "pass",
      failure: () => (test.task.result?.state === "fail" ? test.task.result.errors?.at(-1) : undefined),
      show: (text, failure) => (failure.message += `\n\n${text}`),
    };
  }
  if (typeof test?.after === "function" && typeof test.diagnostic === "function") {
    return {
      afterTest: (work) => test.after(work),
      hasPassed: () => !test.error,
      failure: () => test.error,
      show: (text) => text.split("\n").forEach((line) => test.diagnostic(line)),
    };
  }
  throw new TypeError("`test` must be the context that node:test or vitest passes to a test; elsewhere, call stop()");
}

class TestScope {
  #runner;
  #group = new Group();
  // Promises, since a test can time out while a server is still starting.
  #starts = [];

  constructor(test) {
    this.#runner = runnerOf(test);
    this.#runner.afterTest(() => {
      // A test that is retried has the same context again.
      scopes.delete(test);
      return this.#end();
    });
  }

  adopt(create, mustFire) {
    const starting = create(this.#group);
    this.#starts.push(starting.then((server) => [{ server, mustFire }], () => []));
    return starting;
  }

  async #end() {
    const [hasPassed, failure] = [this.#runner.hasPassed(), this.#runner.failure()];
    const problems = [];
    for (const { server, mustFire } of (await Promise.all(this.#starts)).flat()) {
      await server.stop().catch((error) => problems.push(error.message));
      try {
        if (failure) await this.#showTimeline(server, failure);
        // After a failure, unfired rules would be noise.
        if (hasPassed && mustFire) problems.push(...(await describeUnfired(server)));
      } catch (error) {
        problems.push(error.message);
      }
    }
    if (problems.length > 0) throw new SimulatorError([...new Set(problems)].join("\n"));
  }

  async #showTimeline(server, failure) {
    const isShown = String(failure.message).includes(`Timeline of ${server.name}:`);
    if (!isShown) this.#runner.show(await titledTimeline(server), failure);
  }
}

async function describeUnfired(server) {
  const unfired = Object.entries(await server.unfired());
  if (unfired.length === 0) return [];
  const lines = unfired.map(([rule, reason]) => `${server.name}: the rule \`${rule}\` never fired: ${reason}`);
  return [...lines, "Pass mustFire: false if that is intended.", await titledTimeline(server)];
}

function scopeOf(test) {
  if (!scopes.has(test)) scopes.set(test, new TestScope(test));
  return scopes.get(test);
}

module.exports = { scopeOf };
