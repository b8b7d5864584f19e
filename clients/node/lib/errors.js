// The package's errors, and the refusal of misspelt names, which would otherwise let a test pass unchecked.
"use strict";

class SimulatorError extends Error {
  name = "SimulatorError";
}

class ProfileError extends Error {
  name = "ProfileError";
}

class TimeoutError extends Error {
  name = "TimeoutError";
}

// From 0 to 1: the share of both texts that is in their longest common subsequence.
function likeness(first, second) {
  let row = new Array(second.length + 1).fill(0);
  for (const letter of first) {
    const next = [0];
    for (let i = 0; i < second.length; i++) next.push(letter === second[i] ? row[i] + 1 : Math.max(next[i], row[i + 1]));
    row = next;
  }
  return (2 * row.at(-1)) / (first.length + second.length);
}

// The known name that is most like `name`, or undefined if none is alike enough.
function closest(name, known, least = 0.6) {
  const scored = known.map((each) => [likeness(String(name).slice(0, 100), each), each]);
  return scored.filter(([score]) => score >= least).sort(([a], [b]) => b - a)[0]?.[1];
}

function unknownName(name, known, what) {
  const meant = closest(name, known);
  const hint = meant ? `did you mean \`${meant}\`?` : `choose from ${known.join(", ")}`;
  return new TypeError(`\`${name}\` is not ${what}; ${hint}`);
}

function requireKnownKeys(object, known, what) {
  if (typeof object !== "object" || object === null) {
    throw new TypeError(`expected an object with any of ${known.join(", ")}, not ${JSON.stringify(object)}`);
  }
  const unknown = Object.keys(object).find((key) => !known.includes(key));
  if (unknown !== undefined) throw unknownName(unknown, known, what);
}

module.exports = { ProfileError, SimulatorError, TimeoutError, closest, requireKnownKeys, unknownName };
