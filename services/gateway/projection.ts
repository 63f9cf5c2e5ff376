import { type GatewayFact, taskChanged, taskEnded, taskSubmitted } from "../../schemas/chat.ts";
import type { Stored } from "../../schemas/envelope.ts";
import { taskRows } from "../../schemas/tables/core.ts";
import { merge, type Projector } from "../../streams/index.ts";

export const projectTasks: Projector = (envelope, { stream }) => {
  const event = envelope as Stored<GatewayFact>;
  if (stream !== "DECISIONS") return [];
  const { time, record, id } = event;
  if (event.type === taskSubmitted) {
    const { task, platform, identity: requester } = event.data;
    return [
      merge(taskRows, {
        task,
        platform,
        requester,
        record,
        state: "submitted",
        created_at: time,
        submitted_id: id,
      }),
    ];
  }
  if (event.type === taskChanged && event.data.state) {
    const { task, state, run } = event.data;
    return [merge(taskRows, { task, state, ...(run === 1 && { started_at: time }) })];
  }
  if (event.type !== taskEnded) return [];
  const { task, state, source } = event.data;
  return [merge(taskRows, { task, state, source, ended_at: time, ended_id: id })];
};
