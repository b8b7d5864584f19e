// Calls to the simulator, and telling the reader how they went.

import { el, fill } from "./dom.js";

const PATIENCE_MS = 60_000;
const NOTICE_MS = 6000;
let noticeTimer;

/** Throws an Error that is fit to show. It has a `status` if the simulator answered. */
export async function call(method, path, body) {
  const content = body === undefined ? {} : { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const response = await fetch(path, { method, ...content, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("The simulator does not answer.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const { detail } = await response.json().catch(() => ({ detail: `HTTP ${response.status}` }));
  throw Object.assign(new Error(detail), { status: response.status });
}

export function notify(text, isProblem = false) {
  const notice = document.getElementById("notice");
  fill(notice, el("p", { "data-problem": isProblem }, text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => fill(notice), NOTICE_MS);
}

/** An event handler that shows its failure. */
export function reporting(action) {
  return (event) => {
    event.preventDefault();
    action().catch((error) => notify(error.message, true));
  };
}

export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** The address of a view of this page, such as `#server=default`. */
export function addressOf(view, name) {
  return `#${view}=${encodeURIComponent(name).replaceAll("%3A", ":")}`;
}
