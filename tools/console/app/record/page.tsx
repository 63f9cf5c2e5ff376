import { useMemo, useState } from "preact/hooks";
import { useFeed } from "../loading.ts";
import { Liveness, Pill } from "../marks.tsx";
import { useParameter, useTitle } from "../router.ts";
import { useGrant } from "../session.ts";
import { Await, reasonOf } from "../states.tsx";
import { clipped, counted, dateAndTime, span, textOf } from "../words.ts";
import { EventPanel } from "./event.tsx";
import { type Feed, follow, maxEntries } from "./feed.ts";
import { Moment } from "./moment.tsx";
import { Refusals } from "./refusal.tsx";
import { Story } from "./story.ts";
import { Timeline } from "./timeline.tsx";

function Heading({ story, live }: { story: Story; live: boolean }) {
  const [className = "", id] = story.record.split("/");
  const fields = story.fieldsAt(story.entries.length, 1);
  const [status, service] = ["status", "affected_service"].map((wanted) =>
    clipped(textOf(fields.find(({ name }) => name === wanted)?.writes[0]?.write.value), 80),
  );
  const [first, last] = [story.entries.find(({ context }) => !context), story.entries.at(-1)];
  return (
    <header class="heading">
      <h1>
        <a href={`/console/records/${encodeURIComponent(className)}`}>{className}</a> / {id}
      </h1>
      {status && <Pill word={status} />}
      {story.archived && <Pill word="archived" />}
      {service && <b>{service}</b>}
      {first && last && (
        <span class="muted">
          {counted(story.entries.length, "event")} over {span(first.time, last.time)}, from{" "}
          {dateAndTime(first.time).replace(/\.\d+/, "")}
        </span>
      )}
      <Liveness live={live} />
    </header>
  );
}

function Shortfalls({ feed: { writesOnly, truncated }, retry }: { feed: Feed; retry(): void }) {
  return (
    <>
      {writesOnly === "rights" && (
        <p class="muted">
          These are the writes that your roles may read. Cluster events, chat and tool calls need
          the forensics grant.
        </p>
      )}
      {typeof writesOnly === "object" && (
        <div class="notice warn" role="status">
          <p>Only the record's own writes can be shown, from the log: {reasonOf(writesOnly)}</p>
          <button type="button" onClick={retry}>
            Try again
          </button>
        </div>
      )}
      {truncated && (
        <p class="notice warn" role="status">
          Only the first {counted(maxEntries, "event")} are shown, and the record as they left it.
        </p>
      )}
    </>
  );
}

function Incident(props: { record: string; feed: Feed; live: boolean; retry(): void }) {
  const { record, feed } = props;
  const story = useMemo(() => new Story(record, feed.entries), [record, feed.entries]);
  const [id, setId] = useParameter("event");
  // The slider is for watching the record, which then has the whole side to itself.
  const [sliding, setSliding] = useState(false);
  const choose = (bySlider: boolean) => (chosen: string) => {
    setId(chosen);
    setSliding(bySlider);
  };
  const onSelect = choose(false);
  const view = { story, selected: story.entry(id), onSelect };
  return (
    <>
      <Heading story={story} live={props.live} />
      <Shortfalls feed={feed} retry={props.retry} />
      <Refusals {...view} />
      <div class="panes">
        <Timeline {...view} onSlide={choose(true)} />
        <aside>
          {id && !sliding && <EventPanel {...{ story, id, onSelect }} />}
          <Moment {...view} />
        </aside>
      </div>
    </>
  );
}

export function RecordPage({ record }: { record: string }) {
  useTitle(record);
  const forensics = useGrant("forensics");
  const loaded = useFeed<Feed>((signal, show) => follow(record, forensics, signal, show), [record]);
  return (
    <div class="page full">
      <Await loaded={loaded}>
        {(feed) => (
          <Incident {...{ record, feed }} live={feed.live && !loaded.error} retry={loaded.retry} />
        )}
      </Await>
    </div>
  );
}
