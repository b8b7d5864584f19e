// The searchable list of bundled profiles.

import { addressOf, call } from "./calls.js";
import { el, fill } from "./dom.js";
import { counted, prose } from "./format.js";
import { profileCard } from "./profile-card.js";

export class CatalogueView {
  #search = el("input", {
    type: "search",
    placeholder: "Search: 404, reconnect, stdio…",
    "aria-label": "Search the catalogue",
  });
  #count = el("p.muted", { role: "status" }, "Loading…");
  #list = el("nav.body", { "aria-label": "Profiles" });
  #card = el("article.profile");
  #profiles;
  #port;
  #chosen;

  constructor(root) {
    root.append(el("div.index", {}, el("div.search", {}, this.#search, this.#count), this.#list), this.#card);
    this.#search.addEventListener("input", () => this.#drawList());
    root.firstChild.addEventListener("keydown", (event) => this.#pressed(event));
  }

  /** With no name, it stays on the profile that it showed last. */
  async open(name) {
    if (!name) this.#search.focus();
    const isFirst = !this.#profiles;
    try {
      this.#port ??= await call("GET", "page/port");
      this.#profiles ??= await call("GET", "control/profiles");
    } catch (error) {
      fill(this.#count, error.message);
      return;
    }
    this.#chosen = name || (this.#chosen ?? "session-expiry");
    const family = this.#profiles.find((each) => each.name === this.#chosen.split(":")[0]);
    const profile = family && [family, ...family.spellings].find((each) => each.name === this.#chosen);
    fill(
      this.#card,
      profile
        ? profileCard(profile, family, this.#port)
        : el("p.problem", {}, `There is no profile named ${this.#chosen}.`),
    );
    this.#drawList();
    this.#list.querySelector("[aria-current]")?.scrollIntoView({ block: isFirst ? "center" : "nearest" });
  }

  /** Variants are listed only when they match a search and their profile does not. */
  #drawList() {
    if (!this.#profiles) return;
    const words = this.#search.value.toLowerCase().split(/\s+/);
    const found = this.#profiles.flatMap((family) => {
      const matches = ({ name, summary, description, lesson, transports }) => {
        const text = [family.kind, name, summary, description, lesson, ...transports].join(" ").toLowerCase();
        return words.every((word) => text.includes(word));
      };
      return (matches(family) ? [family] : family.spellings.filter(matches)).map((each) => ({
        ...each,
        kind: family.kind,
      }));
    });
    const isListed = found.some((each) => each.name === this.#chosen);
    const current = isListed ? this.#chosen : this.#chosen.split(":")[0];
    const link = ({ name, summary, variants }) =>
      el(
        "a.item",
        { href: addressOf("catalogue", name), "data-key": name, "aria-current": name === current && "page" },
        el("b", {}, name, variants?.length > 0 && el("span.tail", {}, `+${counted(variants.length, "variant")}`)),
        el("span.muted", {}, prose(summary)),
      );
    const kinds = [...new Set(found.map((each) => each.kind))];
    fill(
      this.#list,
      kinds.map((kind) => [el("h2", {}, kind), found.filter((each) => each.kind === kind).map(link)]),
    );
    fill(this.#count, counted(found.length, "profile"));
  }

  #pressed(event) {
    const stops = [this.#search, ...this.#list.querySelectorAll("a")];
    const move = { ArrowDown: 1, ArrowUp: -1, Enter: event.target === this.#search ? 1 : 0 }[event.key];
    const next = move && stops[stops.indexOf(event.target) + move];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  }
}
