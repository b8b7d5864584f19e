// Ties servers to a test: they stop when it ends, a failure shows their timelines, and a pass needs their faults to have fired.
"use strict";

const { SimulatorError } = require("./errors.js");
const { explainMisses, explainUnfired, showsTimeline, titledTimeline } = require("./explanations.js");
const { Group } = require("./simulator.js");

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
      afterTest: (work) => afterAllHooks(test, work),
      hasPassed: () => !test.error,
      failure: () => test.error,
      show: (text) => text.split("\n").forEach((line) => test.diagnostic(line)),
    };
  }
  throw new TypeError("`test` must be the context that node:test or vitest passes to a test; elsewhere, call stop()");
}

// node:test runs hooks in order, and skips the rest once one throws. Ours must come last, or a client would be closed
// after its server had gone, or never. Node 20.12 ignores a hook that a hook adds, so ours moves behind each new one.
function afterAllHooks(test, work) {
  const addHook = test.after.bind(test);
  let working;
  let latest = 0;
  const workOnce = () => (working ??= work());
  const moveLast = () => {
    const turn = ++latest;
    addHook(() => (turn === latest ? workOnce() : undefined));
  };
  test.after = (...hook) => {
    addHook(...hook);
    moveLast();
  };
  moveLast();
  // For a test whose own hook throws. It has failed already.
  test.signal.addEventListener("abort", () => workOnce().catch(() => {}));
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
        // After a failure, these would be noise.
        if (hasPassed) problems.push(...(await reasonsNotToPass(server, mustFire)));
      } catch (error) {
        problems.push(error.message);
      }
    }
    if (problems.length > 0) throw new SimulatorError([...new Set(problems)].join("\n"));
  }

  async #showTimeline(server, failure) {
    if (!showsTimeline(String(failure.message), server)) this.#runner.show(await titledTimeline(server), failure);
  }
}

async function reasonsNotToPass(server, mustFire) {
  const status = await server.status();
  const reasons = [explainMisses(status), mustFire && explainUnfired(status)].filter(Boolean);
  return reasons.length > 0 ? [[...reasons, await titledTimeline(server)].join("\n")] : [];
}

function scopeOf(test) {
  if (!scopes.has(test)) scopes.set(test, new TestScope(test));
  return scopes.get(test);
}

module.exports = { scopeOf };
