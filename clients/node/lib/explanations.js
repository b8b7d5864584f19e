// The texts that go into a failure's message.
"use strict";

const { onAMiss: ON_A_MISS } = require("./vocabulary.json");

const TIMELINE_LINES = 200;

async function titledTimeline(server) {
  const lines = (await server.timeline()).split("\n");
  const extent = lines.length > TIMELINE_LINES ? `, the last ${TIMELINE_LINES} of ${lines.length} lines` : "";
  return [`Timeline of ${server.name}${extent}:`, ...lines.slice(-TIMELINE_LINES)].join("\n");
}

function showsTimeline(message, server) {
  return [":", ", the last"].some((next) => message.includes(`Timeline of ${server.name}${next}`));
}

// The calls that a recording did not hold, and what to do about them. It is empty if there were none.
function explainMisses({ name, unrecorded = [] }) {
  const lines = [...new Set(unrecorded)].map((miss) => `${name}: ${escapeControls(miss)}`);
  return lines.length > 0 ? [...lines, ON_A_MISS].join("\n") : "";
}

function explainUnfired({ name, unfired }) {
  const lines = Object.entries(unfired).map(([rule, reason]) => `${name}: the rule \`${rule}\` never fired: ${reason}`);
  return lines.length > 0 ? [...lines.map(escapeControls), "Pass mustFire: false if that is intended."].join("\n") : "";
}

// A client chose some of the text, and a terminal would obey these characters.
function escapeControls(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

module.exports = { explainMisses, explainUnfired, showsTimeline, titledTimeline };
