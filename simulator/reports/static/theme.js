// The button that overrides the system's light or dark theme.

const THEME_KEY = "mcp-simulator-theme";

export function offerThemes(button) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = withStorage((storage) => storage.getItem(THEME_KEY));
  const isDark = () => (chosen ? chosen === "dark" : system.matches);
  const apply = () => {
    document.documentElement.style.colorScheme = chosen ?? "";
    button.textContent = isDark() ? "Light theme" : "Dark theme";
  };
  button.addEventListener("click", () => {
    chosen = isDark() ? "light" : "dark";
    withStorage((storage) => storage.setItem(THEME_KEY, chosen));
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    // A report in a CI system's sandboxed frame has no storage.
    return null;
  }
}
