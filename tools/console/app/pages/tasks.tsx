import { rows } from "../api.ts";
import { Search } from "../controls.tsx";
import { useListKeys } from "../keys.ts";
import { useLoad } from "../loading.ts";
import { Age, Pill } from "../marks.tsx";
import { recordLink, useParameter, useTitle } from "../router.ts";
import { Await, Empty, NeedsGrant } from "../states.tsx";
import { type Column, Table } from "../table.tsx";
import { actorName, clipped, span } from "../words.ts";
import { Chat, Message } from "./chat.tsx";

const refreshMs = 3000;
const maxListed = 500;

interface Task {
  task: string;
  state: string;
  platform: string;
  requester: string;
  record: string | null;
  request: string | null;
  result?: string | null;
  created_at: string;
  ended_at: string | null;
}

interface Said {
  event_id: string;
  time: string;
  direction: "in" | "out";
  author: string;
  text: string | null;
}

const columns: Column<Task>[] = [
  [
    "Request",
    ({ task, request }) => (
      <a data-item href={`/console/tasks/${encodeURIComponent(task)}`}>
        {clipped(request || task, 120)}
      </a>
    ),
  ],
  ["State", ({ state }) => <Pill word={state} />],
  ["Asked by", ({ requester, platform }) => `${actorName(requester)}, by ${platform}`],
  ["About", ({ record }) => record && <a href={recordLink(record)}>{record}</a>],
  ["Took", ({ created_at, ended_at }) => ended_at && span(created_at, ended_at), "when"],
  ["Asked", ({ created_at }) => <Age time={created_at} />, "when"],
];

function TaskList({ text }: { text: string }) {
  const query = `select task, state, platform, requester, record, left(request, 200) as request,
      created_at, ended_at
    from tasks
    where $1 = '' or strpos(lower(concat_ws(' ', state, requester, record, request)), lower($1)) > 0
    order by created_at desc limit ${maxListed}`;
  const loaded = useLoad((signal) => rows<Task>(signal, query, text), [text], refreshMs);
  return (
    <Await loaded={loaded}>
      {(tasks) =>
        tasks.length > 0 ? (
          <>
            <Table label="Tasks" columns={columns} rows={tasks} keyOf={({ task }) => task} />
            {tasks.length === maxListed && <p class="muted">These are the latest {maxListed}.</p>}
          </>
        ) : (
          <Empty title={text ? "Nothing matches" : "No tasks yet"}>
            <p>Whatever is asked in chat, over A2A or on this page becomes a task.</p>
          </Empty>
        )
      }
    </Await>
  );
}

async function loadTask(id: string, signal: AbortSignal) {
  // From the task's own events, which are indexed, to the messages that caused them.
  const said = `select event_id, time, direction, author, text from chat_messages
    where event_id = any (array(
      select unnest(array[id, causation_id]) from events where correlation_id = $1))
    order by time, direction limit 1000`;
  const [[task], messages] = await Promise.all([
    rows<Task>(signal, "select * from tasks where task = $1", id),
    rows<Said>(signal, said, id),
  ]);
  return { task, messages };
}

function OneTask({ id }: { id: string }) {
  const loaded = useLoad((signal) => loadTask(id, signal), [id], refreshMs);
  const trail = new URLSearchParams({
    q: `select time, type, actor, outcome, data from events
where correlation_id = '${id.replaceAll("'", "''")}'
order by time, sequence, index`,
  });
  return (
    <Await loaded={loaded}>
      {({ task, messages }) =>
        task ? (
          <section class="card conversation" aria-label="Task">
            <header>
              <Pill word={task.state} />
              <span class="muted">
                Asked by {actorName(task.requester)}, by {task.platform}
              </span>
              {task.record && <a href={recordLink(task.record)}>{task.record}</a>}
              <a href={`/console/sql?${trail}`}>All its events</a>
            </header>
            {messages.map(({ event_id, direction, author, time, text }) => (
              <Message key={event_id} asked={direction === "in"} {...{ author, time, text }} />
            ))}
            {task.result && !messages.some(({ text }) => text === task.result) && (
              <Message asked={false} author="result" time={task.ended_at} text={task.result} />
            )}
          </section>
        ) : (
          <Empty title="There is no such task" />
        )
      }
    </Await>
  );
}

export function Tasks({ task }: { task?: string }) {
  useTitle(task ?? "Tasks and chat");
  useListKeys();
  const [text, setText] = useParameter("q");
  return (
    <div class="page full">
      <header class="heading">
        <h1>
          {task ? <a href="/console/tasks">Tasks</a> : "Tasks"}
          {task && ` / ${task}`}
        </h1>
        {!task && <Search label="Filter tasks" value={text} onChange={setText} />}
      </header>
      <div class="panes">
        <div class="scrolls">
          <NeedsGrant grant="forensics" what="Seeing everybody's tasks">
            {task ? <OneTask id={task} /> : <TaskList text={text} />}
          </NeedsGrant>
        </div>
        <Chat />
      </div>
    </div>
  );
}
