import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ConsoleReplies } from "../../../../schemas/chat.ts";
import type { CallerView } from "../../../../schemas/keys.ts";
import { call } from "../api.ts";
import { useFeed, whenVisible } from "../loading.ts";
import { Age, Pill } from "../marks.tsx";
import { Caller } from "../session.ts";
import { Failure } from "../states.tsx";
import { actorName } from "../words.ts";

const path = "/v1/chat/web";

interface Line {
  asked: boolean;
  author: string;
  time?: string | null;
  text: string | null;
}

interface Transcript {
  /** The number of the last reply. */
  after: number;
  lines: Line[];
}

export function Message({ asked, author, time, text }: Line) {
  return (
    <div class={`message ${asked ? "asked" : ""}`}>
      <span class="muted">
        <b>{actorName(author)}</b> <Age time={time} />
      </span>
      <p class="text">{text || "(no text is kept)"}</p>
    </div>
  );
}

/** `crypto.randomUUID` is missing from pages that are served over plain HTTP. */
function newId(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** The server lists only its own side of a session, so both are kept while the page is open. */
const transcripts = new WeakMap<CallerView, Transcript>();

function useTranscript() {
  const caller = useContext(Caller);
  const transcript = transcripts.get(caller) ?? { after: 0, lines: [] };
  transcripts.set(caller, transcript);
  const [, redraw] = useState(transcript.lines);
  const setLines = (change: (before: Line[]) => Line[]) => {
    transcript.lines = change(transcript.lines);
    redraw(transcript.lines);
  };
  return { transcript, setLines };
}

function useReplies(transcript: Transcript, onReplies: (lines: Line[]) => void) {
  return useFeed<ConsoleReplies["task"]>(
    async (signal, show) => {
      for (let wait = 0; !signal.aborted; wait = 20) {
        const query = { after: transcript.after, wait };
        const news = await call<ConsoleReplies>({ path: `${path}/replies`, query, signal });
        transcript.after = news.last;
        onReplies(news.replies.map(({ text }) => ({ asked: false, author: "fleetlog", text })));
        show(news.task);
        await whenVisible();
      }
    },
    [],
    3000,
  );
}

/** The caller's own session, which `fleetlog chat --session web` also reaches. */
export function Chat() {
  const { identity } = useContext(Caller);
  const { transcript, setLines } = useTranscript();
  const { lines } = transcript;
  // The id stays with the text, so that sending it again after a failure says it only once.
  const [draft, setDraft] = useState({ id: "", text: "" });
  const [failure, setFailure] = useState<unknown>();
  const replies = useReplies(transcript, (more) => setLines((before) => [...before, ...more]));
  const log = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => log.current?.scrollTo(0, log.current.scrollHeight), [lines.length]);
  const send = (event: Event) => {
    event.preventDefault();
    if (!draft.text.trim()) return;
    const line = { asked: true, author: identity, text: draft.text };
    setLines((before) => [...before, line]);
    setDraft({ id: "", text: "" });
    setFailure(undefined);
    call({ method: "POST", path: `${path}/messages`, body: draft }).catch((error) => {
      setLines((before) => before.filter((one) => one !== line));
      setDraft((typed) => (typed.text ? typed : draft));
      setFailure(error);
    });
  };
  const error = failure ?? replies.error;
  return (
    <section class="card chat" aria-label="Chat">
      <header>
        <h2>Ask the agent</h2>
        {replies.value && <Pill word={replies.value.state} />}
      </header>
      <div ref={log} class="conversation" role="log">
        {lines.length === 0 && (
          <p class="muted">
            It acts with your rights. Try <code>help</code> or <code>incidents</code>; and{" "}
            <code>stop</code> ends a task.
          </p>
        )}
        {lines.map((line, index) => (
          <Message key={index} {...line} />
        ))}
      </div>
      {error !== undefined && <Failure error={error} />}
      <form onSubmit={send}>
        <textarea
          aria-label="Message"
          placeholder="Message"
          rows={1}
          value={draft.text}
          onInput={({ currentTarget }) => setDraft({ id: newId(), text: currentTarget.value })}
          onKeyDown={(event) =>
            event.key === "Enter" && !event.shiftKey && !event.isComposing && send(event)
          }
        />
        <button type="submit" class="primary">
          Send
        </button>
      </form>
    </section>
  );
}
