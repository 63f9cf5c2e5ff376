import { useEffect, useState } from "preact/hooks";

export function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** A browser has six connections to a server for all its tabs, so a hidden tab holds none. */
export async function whenVisible(): Promise<void> {
  while (document.hidden) {
    await new Promise((resolve) => {
      document.addEventListener("visibilitychange", resolve, { once: true });
    });
  }
}

export interface Loaded<T> {
  value?: T;
  /** With a value: that is from before the failure. */
  error?: unknown;
  retry(): void;
}

/** Runs `work` until `inputs` change. It may show a value as often as it likes. */
export function useFeed<T>(
  work: (signal: AbortSignal, show: (value: T) => void) => Promise<void>,
  inputs: readonly unknown[],
  everyMs?: number,
): Loaded<T> {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key?: string; value?: T; error?: unknown }>({});
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    const running = new AbortController();
    const { signal } = running;
    const show = (value: T) => signal.aborted || setState({ key, value });
    const fail = (error: unknown) =>
      signal.aborted || setState((last) => ({ ...(last.key === key && last), key, error }));
    void (async () => {
      while (!signal.aborted) {
        await work(signal, show).catch(fail);
        if (everyMs === undefined) return;
        await pause(everyMs);
        await whenVisible();
      }
    })();
    return () => running.abort();
  }, [key, attempt]);
  return { ...(state.key === key && state), retry: () => setAttempt(attempt + 1) };
}

export function useLoad<T>(
  load: (signal: AbortSignal) => Promise<T>,
  inputs: readonly unknown[],
  everyMs?: number,
): Loaded<T> {
  return useFeed<T>(async (signal, show) => show(await load(signal)), inputs, everyMs);
}
