// One server's rows (see html_rows.py), and what follows from them: lanes, exchanges and downtime.

import { Sessions } from "./sessions.js";

/** The lane of whatever a client does outside a session. Sessions are numbered from 1. */
export const NO_SESSION = 0;

export class Journal {
  rows = [];
  /** By session number: `{key, first, last, end, isDead}`, where `first`, `last` and `end` are seqs. */
  lanes = new Map();
  /** By exchange number: its rows. */
  exchanges = new Map();
  /** `{from, to}` seqs; `to` is Infinity while the server is down. */
  downtimes = [];
  sessions = new Sessions();
  longestRuleName = 0;
  #latestFirings = new Map();

  append(rows) {
    for (const row of rows) {
      this.rows.push(row);
      this.#placeInLane(row);
      this.#placeInExchange(row);
      this.#noteDowntime(row);
      this.#noteRule(row);
      this.sessions.note(row, this.exchangeOf(row)[0]);
    }
  }

  get lastSeq() {
    return this.rows.at(-1)?.seq ?? 0;
  }

  find(seq) {
    const row = this.rows[indexAtOrAfter(this.rows, seq)];
    return row?.seq === seq ? row : undefined;
  }

  exchangeOf(row) {
    return this.exchanges.get(row.exchange) ?? [row];
  }

  #placeInLane(row) {
    if (row.session === undefined && row.transport === undefined) return;
    const key = (row.lane = row.session ?? NO_SESSION);
    if (!this.lanes.has(key)) this.lanes.set(key, { key, first: row.seq, end: Infinity, isDead: false });
    const lane = this.lanes.get(key);
    lane.last = row.seq;
    if (row.kind === "session" && row.event !== "opened") {
      lane.end = row.seq;
      lane.isDead = row.event === "expired";
    }
  }

  #placeInExchange(row) {
    if (row.exchange === undefined) return;
    if (!this.exchanges.has(row.exchange)) this.exchanges.set(row.exchange, []);
    const rows = this.exchanges.get(row.exchange);
    rows.push(row);
    const [request] = rows;
    if (request.kind !== "received" || request.type !== "request") return;
    // The members of a batch are answered together, in the batch's own exchange.
    if (row === request) request.isUnanswered = !row.entry.includes('"batch":') || !("batch" in JSON.parse(row.entry));
    const answers = row.type === "response" || row.type === "invalid" || row.status >= 300;
    const acknowledges = row.method === "notifications/subscriptions/acknowledged";
    if (row.kind === "sent" && (answers || acknowledges)) {
      request.isUnanswered = false;
      row.latency = row.time - request.time;
    }
  }

  #noteRule(row) {
    if (row.rule === undefined) return;
    this.longestRuleName = Math.max(this.longestRuleName, row.rule.length);
    if (row.kind === "rule") this.#latestFirings.set(row.rule, row);
    // Once a firing has had an effect, that says all that the firing does, and more.
    else if (this.#latestFirings.has(row.rule)) this.#latestFirings.get(row.rule).routine = true;
  }

  #noteDowntime(row) {
    if (row.kind !== "listener") return;
    const isDown = this.downtimes.at(-1)?.to === Infinity;
    if (row.event === "down" && !isDown) this.downtimes.push({ from: row.seq, to: Infinity });
    if (row.event === "up" && isDown) this.downtimes.at(-1).to = row.seq;
  }
}

/** In a list that is ordered by `seq`. Its length, if there is no such item. */
export function indexAtOrAfter(items, seq) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].seq < seq) low = middle + 1;
    else high = middle;
  }
  return low;
}
