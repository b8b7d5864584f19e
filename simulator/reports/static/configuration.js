// The dialog with the `mcpServers` entry that points a host at a server.

import { call, reporting } from "./calls.js";
import { copyButton, el } from "./dom.js";

const TRANSPORT_NAMES = { http: "Streamable HTTP", stdio: "stdio", sse: "HTTP+SSE" };

export function configurationButton(server) {
  return el("button", { type: "button", onclick: reporting(() => showConfiguration(server)) }, "Host configuration");
}

async function showConfiguration(server) {
  const entries = await call("POST", `page/servers/${encodeURIComponent(server)}/configurations`);
  const text = el("pre.json", { tabindex: 0 }, Object.values(entries)[0]);
  const choice = ([transport, entry], index) => {
    const attributes = { type: "radio", name: "transport", checked: index === 0 };
    const onchange = () => (text.textContent = entry);
    return el("label", {}, el("input", { ...attributes, onchange }), TRANSPORT_NAMES[transport]);
  };
  const dialog = el(
    "dialog",
    { "aria-label": "Host configuration", onclose: () => dialog.remove() },
    el("h1", {}, "Host configuration"),
    el(
      "p.muted",
      {},
      "Paste it into the host's settings. Whichever way it connects, it shows up under ",
      el("code", {}, server),
      ".",
    ),
    el("div.buttons", { role: "radiogroup", "aria-label": "Transport" }, Object.entries(entries).map(choice)),
    text,
    el(
      "div.buttons",
      {},
      copyButton("Copy", () => text.textContent),
      el("button", { onclick: () => dialog.close() }, "Close"),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
