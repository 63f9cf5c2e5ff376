import { useLayoutEffect, useRef } from "preact/hooks";

function belongsToField({ target, key }: KeyboardEvent): boolean {
  const element = target as HTMLElement;
  if (element.matches("input[type=range]")) return key.length > 1 && key !== "Escape";
  return element.closest("input:not([type=checkbox]), textarea, select, dialog") !== null;
}

/** Single keys, wherever the focus is, unless somebody is typing. */
export function useKeys(actions: Record<string, () => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    const listen = (event: KeyboardEvent) => {
      if (event.key === "Escape" && belongsToField(event)) (event.target as HTMLElement).blur();
      const action = latest.current[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey || belongsToField(event))
        return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, []);
}

/** `j` and `k` move the focus through a list's links. */
export function useListKeys(): void {
  const step = (by: number) => () => {
    const links = [...document.querySelectorAll<HTMLElement>("main [data-item]")];
    const at = links.indexOf(document.activeElement as HTMLElement);
    links[Math.max(0, at + by)]?.focus();
  };
  useKeys({ j: step(1), k: step(-1) });
}
