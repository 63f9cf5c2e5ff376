const key = "fleetlog.theme";

export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(key) ?? "";
}

/** Switching back to the system's theme goes back to following it. */
export function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(key) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(key);
  else localStorage.setItem(key, next);
  applyTheme();
}
