import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { recordPath } from "./api.ts";

export function navigate(url: string): void {
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

function followLink(event: MouseEvent): void {
  const link = (event.target as Element).closest("a");
  const modified = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (!link?.getAttribute("href")?.startsWith("/console") || modified) return;
  event.preventDefault();
  navigate(link.href);
}

/** A number that changes with each visit, by a link or by the browser's buttons. */
export function useVisit(): number {
  const [visit, setVisit] = useState(0);
  useLayoutEffect(() => {
    const listening = new AbortController();
    addEventListener("popstate", () => setVisit((last) => last + 1), listening);
    addEventListener("click", followLink, listening);
    return () => listening.abort();
  }, []);
  return visit;
}

/** State that the address keeps, so that it can be shared. Empty is left out. */
export function useParameter(name: string): [string, (value: string) => void] {
  const [value, setValue] = useState(() => new URLSearchParams(location.search).get(name) ?? "");
  useEffect(() => {
    // Browsers refuse a flood of changes, such as a slider makes.
    const timer = setTimeout(() => {
      const url = new URL(location.href);
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
      history.replaceState(null, "", url);
    }, 150);
    const cancel = () => clearTimeout(timer);
    addEventListener("popstate", cancel);
    return () => {
      cancel();
      removeEventListener("popstate", cancel);
    };
  }, [name, value]);
  return [value, setValue];
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · fleetlog`;
  }, [title]);
}

export function recordLink(record: string, event?: string): string {
  const query = event ? `?${new URLSearchParams({ event })}` : "";
  return `/console/records/${recordPath(record)}${query}`;
}

/** Only the web's own schemes: the address may come from an event. */
export function outsideLink(url: unknown): string | undefined {
  return typeof url === "string" && /^https?:\/\//i.test(url) ? url : undefined;
}
