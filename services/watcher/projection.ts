import type { Stored } from "../../schemas/envelope.ts";
import { triageRows } from "../../schemas/tables/core.ts";
import { type TriageFact, triageAdvanced, triageDecided } from "../../schemas/triage.ts";
import { insert, type Projector } from "../../streams/index.ts";

/** A row for each input that was decided on. Events and alerts need none beyond `event_rows`. */
export const projectTriage: Projector = (envelope, { stream, sequence, index }) => {
  const event = envelope as Stored<TriageFact>;
  if (stream !== "DECISIONS") return [];
  if (event.type === triageDecided) {
    const { decision, gate } = event.data;
    return [
      insert(triageRows, { sequence, index, input_id: event.causationid ?? "", decision, gate }),
    ];
  }
  if (event.type !== triageAdvanced) return [];
  return event.data.ignored.map((input_id) =>
    insert(triageRows, { sequence, index, input_id, decision: "filtered", gate: "reason" }),
  );
};
