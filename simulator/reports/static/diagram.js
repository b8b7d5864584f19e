// Draws the part of a sequence diagram that is in view. Each session has a lane on the left, the server one on
// the right, and labels stand in a column between them.

import { el } from "./dom.js";
import { counted, duration, visible } from "./format.js";
import { NO_SESSION, indexAtOrAfter } from "./journal.js";

export const ROW_HEIGHT = 34;
const TIME_WIDTH = 70;
const NARROWEST_ASIDE = 120;
const WIDEST_LANE = 84;
/** With more sessions than this, only those that have a row in view get a lane. */
const MOST_FIXED_LANES = 6;
const SLOW_SECONDS = 0.1;
const ARROWS = { received: "in", turned_away: "in", sent: "out", unsent: "out" };

const pixels = (number) => `${Math.round(number)}px`;

export function layOut(journal, itemsInView, width) {
  const inView = () => new Set(itemsInView.map((item) => item.lane).filter((key) => key !== undefined));
  const keys = [...(journal.lanes.size <= MOST_FIXED_LANES ? journal.lanes.keys() : inView())].sort((a, b) => a - b);
  const spacing = Math.min(WIDEST_LANE, (width * 0.26) / Math.max(keys.length, 1));
  const xs = new Map(keys.map((key, index) => [key, TIME_WIDTH + spacing * (index + 0.5)]));
  const labels = TIME_WIDTH + spacing * Math.max(keys.length - 0.5, 0) + 18;
  const aside = Math.max(NARROWEST_ASIDE, Math.min(width * 0.22, 42 + 6.4 * journal.longestRuleName));
  return { xs, spacing, labels, width, server: width - aside };
}

/** Draws each lane's heading as it stands at the entry `seq`. */
export function drawHeads(journal, { xs, spacing, server }, seq) {
  const heads = [...xs].map(([key, x]) => {
    const lane = journal.lanes.get(key);
    const [long, short] =
      key === NO_SESSION ? ["No session", "none"] : [`Session ${key}`, spacing < 40 ? `${key}` : `S${key}`];
    const state = lane.end > seq ? "live" : lane.isDead ? "dead" : "ended";
    const style = { left: pixels(x), maxWidth: pixels(spacing - 2) };
    const attributes = { "data-state": state, "data-narrow": spacing < 40, title: long, style };
    return el("span.head", attributes, spacing >= 80 ? long : short);
  });
  return [...heads, el("span.head", { "data-state": "server", style: { left: pixels(server) } }, "Server")];
}

/** Draws the lines only between the items `from` and `to`: a dashed line a million pixels long is slow to paint. */
export function drawLifelines(journal, items, layout, from, to) {
  const line = (x, state, firstSeq, lastSeq) => {
    const top = Math.max(from, firstSeq ? indexAtOrAfter(items, firstSeq) + 0.5 : 0);
    const bottom = Math.min(to, lastSeq === Infinity ? to : indexAtOrAfter(items, lastSeq) + 0.5);
    const style = { left: pixels(x), top: pixels(top * ROW_HEIGHT), height: pixels((bottom - top) * ROW_HEIGHT) };
    return bottom > top && el("span.lifeline", { "data-state": state, style });
  };
  const lanes = [...layout.xs].map(([key, x]) => {
    const { first, last, end, isDead } = journal.lanes.get(key);
    if (key === NO_SESSION) return line(x, "none", first, last);
    return [
      line(x, "unborn", 0, first),
      line(x, "live", first, end),
      end < last && line(x, isDead ? "dead" : "none", end, last),
    ];
  });
  const downtimes = journal.downtimes.map((each) => line(layout.server, "down", each.from, each.to));
  return [lanes, line(layout.server, "server", 0, Infinity), downtimes];
}

export function drawItem(item, index, layout) {
  const style = { top: pixels(index * ROW_HEIGHT) };
  const labelStyle = { left: pixels(layout.labels), right: pixels(layout.width - layout.server + 16) };
  if (item.gap) {
    const label = el("span.label", { style: labelStyle }, el("span.pill", {}, `${duration(item.gap)} later`));
    return el("div.row.gap", { style, "aria-hidden": "true" }, label);
  }
  const direction = ARROWS[item.kind];
  const x = layout.xs.get(item.lane) ?? layout.labels - 18;
  return el(
    `div.row.${direction ? "message" : "note"}`,
    { role: "option", style, "data-seq": item.seq, "data-tone": item.tone, "data-fault": "rule" in item },
    el("span.time", {}, item.time < 1000 ? item.time.toFixed(3) : item.time.toFixed(item.time < 1e5 ? 1 : 0)),
    el("span.offscreen", {}, `${item.lane ? `session ${item.lane}, ` : ""}${item.kind}:`),
    direction ? drawArrow(item, direction, x, layout.server) : drawMark(item, x, layout.server),
    el("span.label", { style: labelStyle }, direction ? messageLabel(item) : noteLabel(item)),
    el("span.aside", { style: { left: pixels(layout.server + 14) } }, drawAside(item)),
  );
}

function isLost(row) {
  return row.kind === "unsent" || row.kind === "turned_away";
}

function drawArrow(row, direction, x, server) {
  // What never arrives stops short.
  const [left, right] = !isLost(row) ? [x, server] : direction === "out" ? [x + 14, server] : [x, server - 14];
  const style = { left: pixels(left + 2), width: pixels(right - left - 4) };
  return el(`span.arrow.${direction}`, { style, "data-type": row.type, "data-lost": isLost(row) });
}

function drawMark(row, x, server) {
  const isAboutLane = ["session", "stream", "subscription", "cancelled", "disconnected"].includes(row.kind);
  const shape = row.event === "expired" ? "cross" : row.event === "ended" ? "bar" : "rule" in row ? "diamond" : "dot";
  return el(`span.mark.${shape}`, { style: { left: pixels(isAboutLane ? x : server) } });
}

function messageLabel({ label, text }) {
  if (!label) return el("span.rest", {}, text);
  const [status, id, subject, detail] = label;
  const parts = [["b", status], ["span.id", id], ["b", subject], ["span.rest", detail]].filter(([, part]) => part);
  return parts.map(([tag, part], index) => el(tag, {}, index < parts.length - 1 ? `${part} ` : part));
}

function noteLabel({ kind, text, time, times, until }) {
  const repeats = times && el("span.repeats", {}, `${counted(times, "time")} in ${duration(until - time)}`);
  return [el("span.pill", {}, kind === "rule" ? `the rule ${text}` : text), repeats];
}

function drawAside(row) {
  return [
    row.latency >= SLOW_SECONDS && el("span.latency", {}, duration(row.latency)),
    row.unanswered && el("span.unanswered", {}, "no reply"),
    "rule" in row && el("span.rule", { title: `Caused by the rule ${visible(row.rule)}` }, visible(row.rule)),
    row.upstream && el("span.rule", { title: "The upstream server did this, and no rule" }, "upstream"),
  ];
}
