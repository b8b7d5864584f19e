// JSON, indented and coloured, with what differs from another value marked.

import { el } from "./dom.js";
import { visible } from "./format.js";

const UNCOMPARED = Symbol("uncompared");

/** Keeps the digits of a number that a double cannot hold, such as a 64-bit id, where the browser can. */
export function parseExactly(text) {
  const isInexact = (value, source) => typeof value === "number" && source && source !== String(value);
  return JSON.parse(text, (_, value, context) =>
    isInexact(value, context?.source) ? JSON.rawJSON(context.source) : value,
  );
}

export function jsonView(value, other = UNCOMPARED) {
  return el("pre.json", { tabindex: 0 }, jsonParts(value, other, ""));
}

function isContainer(value) {
  return value !== null && typeof value === "object" && !JSON.isRawJSON?.(value);
}

function jsonParts(value, other, indent, key = null) {
  const areAlike = isContainer(value) && isContainer(other) && Array.isArray(value) === Array.isArray(other);
  if (other !== UNCOMPARED && !areAlike && JSON.stringify(value) !== JSON.stringify(other)) {
    return el("mark", {}, jsonParts(value, UNCOMPARED, indent, key));
  }
  const name = key !== null && [el("span.key", {}, visible(JSON.stringify(key))), ": "];
  if (!isContainer(value)) {
    return [name, el(typeof value === "string" ? "span.string" : "span.literal", {}, visible(JSON.stringify(value)))];
  }
  const isList = Array.isArray(value);
  const counterpart = areAlike ? counterparts(value, other) : () => UNCOMPARED;
  const members = Object.entries(value).map(([each, member], index) => [
    `${index ? "," : ""}\n${indent}  `,
    jsonParts(member, counterpart(each), `${indent}  `, isList ? null : each),
  ]);
  return [name, isList ? "[" : "{", members, members.length > 0 && `\n${indent}`, isList ? "]" : "}"];
}

/** A member of a list that has only moved is no difference. */
function counterparts(value, other) {
  if (!Array.isArray(value)) return (key) => (Object.hasOwn(other, key) ? other[key] : undefined);
  const [ours, theirs] = [value, other].map((list) => new Set(list.map((member) => JSON.stringify(member))));
  const unless = (texts, member, otherwise) => (texts.has(JSON.stringify(member)) ? otherwise : member);
  return (index) => (theirs.has(JSON.stringify(value[index])) ? UNCOMPARED : unless(ours, other[index], undefined));
}
