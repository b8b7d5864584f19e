// Picks entries out of a journal as the server does, for the journal of a server that has stopped too.
"use strict";

const { requireKnownKeys, unknownName } = require("./errors.js");
const { fields: FIELDS, kinds: KINDS } = require("./vocabulary.json");

function testFor(wanted) {
  if (typeof wanted === "number") return (value) => value === wanted;
  // Anything else, such as a RegExp, would match nothing, and a test that expects no entries would pass.
  if (typeof wanted !== "string") throw new TypeError(`search by a number, or by text with \`*\` as a wildcard, not ${wanted}`);
  const pieces = wanted.split("*").map((piece) => piece.replace(/[\\^$.+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(`^${pieces.join(".*")}$`, "s");
  return (value) => pattern.test(String(value));
}

// The entries that have the filter's fields, and come after the seq `after`.
function entriesMatching(entries, filter) {
  requireKnownKeys(filter, [...FIELDS, "after"], "a field to search by");
  const { after = 0, ...fields } = filter;
  if (!Number.isInteger(after) || after < 0) throw new TypeError("`after` must be the `seq` of an entry");
  // A simulator that is newer than this package may write kinds that the package has not heard of.
  const kinds = [...new Set([...KINDS, ...entries.map(({ kind }) => kind)])];
  if (!kinds.some(testFor(fields.kind ?? "*"))) throw unknownName(fields.kind, kinds, "a kind of entry");
  const tests = Object.entries(fields).flatMap(([name, wanted]) => (wanted == null ? [] : [[name, testFor(wanted)]]));
  return entries.filter((entry) => entry.seq > after && tests.every(([name, fits]) => name in entry && fits(entry[name])));
}

module.exports = { entriesMatching };
