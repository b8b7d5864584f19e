// Building elements. A string child always becomes a text node, so nothing that a client wrote is ever markup.

/** `el("button.quiet", {onclick}, "Copy")`. Null and false, as attributes or children, are left out. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  // One at a time: a long JSON array has more parts than a call can have arguments.
  for (const child of present(children)) element.append(child);
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

/** Replaces the children. The focus stays on the one with the same `data-key`, so a live list can be tabbed through. */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) ? document.activeElement.dataset.key : undefined;
  parent.replaceChildren(...present(children));
  if (key !== undefined) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

const shownStates = new WeakMap();

/** Whether `state` differs from what the element last showed. Drawing it again would lose a click or a selection. */
export function isStale(element, state) {
  const text = JSON.stringify(state);
  if (shownStates.get(element) === text) return false;
  shownStates.set(element, text);
  return true;
}

export function copyButton(label, text) {
  const button = el("button", { type: "button" }, label);
  button.addEventListener("click", async () => {
    button.textContent = (await copyText(text(), button)) ? "Copied" : "Could not copy";
    setTimeout(() => (button.textContent = label), 1500);
  });
  return button;
}

async function copyText(text, button) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Plain HTTP beyond loopback has no clipboard API.
    const field = el("textarea.offscreen", {}, text);
    button.after(field);
    field.select();
    const isCopied = document.execCommand("copy");
    field.remove();
    button.focus();
    return isCopied;
  }
}
