import { ParkedSkip, parkedSkipped } from "../../schemas/brakes.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { Appender, subjectOf } from "../../streams/index.ts";
import { databaseUnavailable } from "../runtime/database.ts";
import { originOf } from "../runtime/http.ts";
import type { Runtime } from "../runtime/service.ts";

const config = { access: "operate" } as const;
const maxListed = 1000;

export function parkedRoutes({ http, log, database }: Runtime): void {
  const appender = new Appender(log, "AUDIT");
  const parkedWhere = async (condition: string, values: unknown[] = []) => {
    const query = `SELECT stream, sequence::float8, index, subject, id, type, reason
      FROM public.parked_events WHERE ${condition} ORDER BY 1, 2, 3 LIMIT ${maxListed}`;
    const { rows } = await database()
      .pool.query(query, values)
      .catch((error) => {
        throw databaseUnavailable(error);
      });
    return rows;
  };

  const summary = `The first ${maxListed} events that could not be projected, and are not skipped`;
  http.get("/v1/parked", { config, schema: { summary } }, async () => ({
    parked: await parkedWhere("NOT skipped"),
  }));

  const schema = { summary: "Accept that a parked event stays out of SQL", body: ParkedSkip };
  http.post("/v1/parked/skip", { config, schema }, async (request) => {
    const { stream, sequence, index } = request.body;
    const found = await parkedWhere("(stream, sequence, index) = ($1, $2, $3)", [
      stream,
      sequence,
      index,
    ]);
    if (found.length === 0)
      throw new FleetlogError("NOT_FOUND", `nothing is parked at ${stream}:${sequence}.${index}`);
    await appender.append(subjectOf("AUDIT", "projector"), {
      // The view finds it by this id.
      id: `parked/${stream}/${sequence}.${index}`,
      source: "fleetlog/projector",
      type: parkedSkipped,
      ...originOf(request),
      data: request.body,
    });
    return {};
  });
}
