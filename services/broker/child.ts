import { spawn } from "node:child_process";
import { addAbortListener, once } from "node:events";
import { constants } from "node:os";
import type { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { FleetlogError } from "../../schemas/errors.ts";

/** As sysexits.h and timeout(1) have them. */
const exitCodes = { truncated: 74, timedOut: 124 };

export interface Launch {
  file: string;
  args: string[];
  cwd: string;
  env: Record<string, string | undefined>;
  timeoutMs: number;
  input?: string | Buffer;
}

/** Runs a program with no shell. When `signal` fires it is killed, and this throws. */
export async function runForBytes(launch: Launch, maxBytes: number, signal: AbortSignal) {
  signal.throwIfAborted();
  const { file, args, cwd, env, timeoutMs } = launch;
  const startMs = performance.now();
  // In a group of its own, so that a credential plugin or gcloud's Python dies with it.
  const child = spawn(file, args, { cwd, env, detached: true });
  await once(child, "spawn").catch((error: NodeJS.ErrnoException) => {
    const message = `the broker cannot run ${file} (${error.code}); install it where the broker runs`;
    throw new FleetlogError("NOT_CONFIGURED", message);
  });
  child.stdin.on("error", () => {}).end(launch.input);
  let stopped: keyof typeof exitCodes | undefined;
  const killGroup = () => {
    try {
      process.kill(-(child.pid as number), "SIGKILL");
    } catch {
      // All of them have ended already.
    }
  };
  const stop = (why: keyof typeof exitCodes) => {
    stopped ??= why;
    killGroup();
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
  };
  let freeBytes = maxBytes;
  const capture = (stream: Readable) => {
    const chunks: Buffer[] = [];
    stream.on("data", (chunk: Buffer) => {
      chunks.push(chunk.subarray(0, Math.max(0, freeBytes)));
      freeBytes -= chunk.length;
      if (freeBytes < 0) stop("truncated");
    });
    return () => Buffer.concat(chunks);
  };
  const [stdout, stderr] = [capture(child.stdout), capture(child.stderr)];
  using _timer = setTimeout(stop, timeoutMs, "timedOut");
  using _listener = addAbortListener(signal, () => stop("timedOut"));
  const closed = await once(child.once("exit", killGroup), "close");
  const [code, killedBy] = closed as [number | null, NodeJS.Signals];
  signal.throwIfAborted();
  return {
    exitCode: stopped ? exitCodes[stopped] : (code ?? 128 + constants.signals[killedBy]),
    stdout: stdout(),
    stderr: stderr(),
    durationMs: Math.round(performance.now() - startMs),
    truncated: stopped === "truncated",
    timedOut: stopped === "timedOut",
  };
}

/** The same, with its output as text. */
export async function runChild(launch: Launch, maxBytes: number, signal: AbortSignal) {
  const ran = await runForBytes(launch, maxBytes, signal);
  // `write` leaves out a character that the cut has halved.
  const textOf = (bytes: Buffer) => new StringDecoder()[ran.truncated ? "write" : "end"](bytes);
  return { ...ran, stdout: textOf(ran.stdout), stderr: textOf(ran.stderr) };
}
