// Calls to the simulator, and telling the reader how they went.

import { el, fill } from "./dom.js";

const PATIENCE_MS = 60_000;
const NOTICE_MS = 6000;
let noticeTimer;

/** Throws an Error that is fit to show. Its `status` is the HTTP status, or 0 if no answer came. */
export async function call(method, path, { body, patience = PATIENCE_MS } = {}) {
  const content = body && { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  let response, text;
  try {
    response = await fetch(path, { method, ...content, signal: AbortSignal.timeout(patience) });
    text = await response.text();
  } catch {
    throw Object.assign(new Error("The simulator does not answer."), { status: 0 });
  }
  const answer = text && response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : null;
  if (response.ok) return answer;
  throw Object.assign(new Error(answer?.detail ?? `HTTP ${response.status}`), { status: response.status });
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
