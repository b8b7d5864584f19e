// A card for each session. Choosing one narrows the timeline to it.

import { el, fill, isStale } from "./dom.js";
import { counted, visible } from "./format.js";
import { lossesOf } from "./sessions.js";

const MOST_CARDS = 40;
const MOST_CHIPS = 12;

export class SessionCards {
  #body = el("div.body");
  element = el("section.sessions", {}, el("header", {}, el("h2", {}, "Sessions")), this.#body);
  #timeline;
  #count = 0;

  constructor(timeline) {
    this.#timeline = timeline;
  }

  show(journal) {
    const all = [...journal.sessions.byNumber.values()];
    const cards = all.slice(-MOST_CARDS).map(cardFacts);
    if (!isStale(this.#body, [all.length, cards])) return;
    fill(
      this.#body,
      all.length === 0 && el("p.muted", {}, "None yet."),
      all.length > cards.length && el("p.muted", {}, `${counted(all.length - cards.length, "earlier one")} not shown.`),
      cards.map((facts) => sessionCard(facts, () => this.#timeline.showLane(facts.number))),
    );
    if (all.length !== this.#count) this.#body.scrollTop = this.#body.scrollHeight;
    this.#count = all.length;
  }
}

function cardFacts(session) {
  const { number, status, cause, client, clientVersion, transport, revision } = session;
  return {
    number,
    status,
    cause,
    client: `${client} ${clientVersion}`,
    terms: [revision !== undefined && visible(revision, 40), transport].filter(Boolean).join(" · "),
    capabilities: session.capabilities ?? [],
    subscriptions: [...session.subscriptions].slice(0, MOST_CHIPS),
    losses: lossesOf(session),
    before: session.previous?.number,
  };
}

function chips(names, titleOf = (name) => name) {
  const rest = names.length > MOST_CHIPS && el("span.muted", {}, `+${names.length - MOST_CHIPS}`);
  return el(
    "p.chips",
    {},
    names.slice(0, MOST_CHIPS).map((name) => el("span.chip", { title: titleOf(name) }, name)),
    rest,
  );
}

function sessionCard({ number, status, cause, client, terms, capabilities, subscriptions, losses, before }, onclick) {
  const name = number ? `Session ${number}` : "No session";
  const withOptions = (name) => capabilities.filter((each) => each.split(".")[0] === name).join(", ");
  const subscription = ([uri, state]) => {
    const isLost = state === "dropped" || status === "expired";
    const label = isLost ? "No longer subscribed to " : status === "ended" ? "Was subscribed to " : "Subscribed to ";
    return el("p.subscription", { "data-lost": isLost }, label, el("code", {}, uri));
  };
  return el(
    "article.session",
    { "data-status": status, "aria-label": name },
    el(
      "h3",
      {},
      el("button.link", { onclick, "data-key": number, title: "Show only its entries" }, name),
      el("span.state", { title: cause }, status),
    ),
    el("p.client", {}, client),
    el("p.muted", {}, terms),
    chips(
      capabilities.filter((each) => !each.includes(".")),
      withOptions,
    ),
    subscriptions.map(subscription),
    losses.length > 0 &&
      el(
        "div.losses",
        {},
        el("h4", {}, `Lost since ${before ? `session ${before}` : "the first discovery"}`),
        chips(losses),
      ),
  );
}
