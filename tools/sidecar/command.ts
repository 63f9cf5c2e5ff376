import { spawn } from "node:child_process";
import { once } from "node:events";
import { type Ask, boundedText } from "./protocol.ts";

const killAfterMs = 5000;

/** The question goes to standard input, and the answer comes from standard output. No shell. */
export function askCommand([program = "", ...words]: string[]): Ask {
  // The agent acts through the sidecar, and has no use for its credential.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !name.startsWith("FLEETLOG_")),
  );
  return async (question, signal) => {
    // In a group of its own, so that what it started stops with it.
    const child = spawn(program, words, {
      env,
      detached: true,
      stdio: ["pipe", "pipe", "inherit"],
    });
    await once(child, "spawn");
    const exited = once(child, "exit");
    const send = (name: NodeJS.Signals) => {
      try {
        if (child.pid) process.kill(-child.pid, name);
      } catch {
        // It has already gone.
      }
    };
    let timer: NodeJS.Timeout | undefined;
    const stop = () => {
      send("SIGTERM");
      timer ??= setTimeout(send, killAfterMs, "SIGKILL");
    };
    signal.addEventListener("abort", stop);
    if (signal.aborted) stop();
    child.stdin.on("error", () => {}).end(JSON.stringify(question));
    try {
      const [answer, [code, killedBy]] = await Promise.all([boundedText(child.stdout), exited]);
      if (code !== 0) throw new Error(`${program} ended with ${code ?? killedBy}`);
      return answer;
    } catch (error) {
      stop();
      await exited;
      throw error;
    } finally {
      signal.removeEventListener("abort", stop);
      clearTimeout(timer);
    }
  };
}
