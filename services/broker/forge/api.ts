import { z } from "zod";
import { describeIssues, FleetlogError, hasCode } from "../../../schemas/errors.ts";
import { type Answer, type ApiRequest, type Client, pageSize } from "./client.ts";

type Query = Record<string, string | undefined>;

const Viewer = z
  .object({ data: z.object({ viewer: z.object({ login: z.string(), databaseId: z.number() }) }) })
  .transform(({ data }) => data.viewer);
export type Viewer = z.infer<typeof Viewer>;

export function parsed<S extends z.ZodType>(
  schema: S,
  { data }: Pick<Answer, "data">,
): z.output<S> {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  const message = `GitHub's answer is not as documented: ${describeIssues(result.error)}`;
  throw new FleetlogError("FORGE_CALL_FAILED", message);
}

export function absent(error: unknown): undefined {
  if (!hasCode(error, "FORGE_NOT_FOUND")) throw error;
  return undefined;
}

/** One repository's part of the API, for one call. Paths start below `/repos/OWNER/NAME`. */
export class Api {
  constructor(
    private readonly client: Client,
    private readonly baseUrl: string,
    private readonly repository: string,
    private readonly signal: AbortSignal,
  ) {}

  async get<S extends z.ZodType>(path: string, schema: S): Promise<z.output<S>> {
    return parsed(schema, await this.#send("GET", path));
  }

  async *pages<S extends z.ZodType>(path: string, query: Query, schema: S) {
    const given = Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]);
    for (let page = 1, more = true; more; page++) {
      const search = new URLSearchParams([
        ...given,
        ["per_page", `${pageSize}`],
        ["page", `${page}`],
      ]);
      const answer = await this.#send("GET", `${path}?${search}`);
      more = answer.more;
      yield { items: parsed(z.array(schema), answer), more, timeMs: answer.timeMs };
    }
  }

  /** Leaves out what `schema` makes undefined, and what comes twice because the pages shifted. */
  async list<S extends z.ZodType>(path: string, query: Query, schema: S, limit: number) {
    const found = new Map<unknown, NonNullable<z.output<S>>>();
    let more = false;
    for await (const page of this.pages(path, query, schema)) {
      for (const item of page.items) {
        if (item) found.set((item as { node_id?: string }).node_id ?? item, item);
      }
      more = page.more;
      if (found.size >= limit) break;
    }
    return { items: [...found.values()].slice(0, limit), complete: !more && found.size <= limit };
  }

  /** Is sent once, whatever becomes of the reply. */
  write(method: "POST" | "PATCH" | "DELETE", path: string, body?: object): Promise<Answer> {
    return this.#send(method, path, body);
  }

  /** By GraphQL, since an installation's token may not ask `GET /user`. */
  async viewer(): Promise<Viewer> {
    const { repository, signal } = this;
    const url = `${this.baseUrl.replace(/\/v3$/, "")}/graphql`;
    const body = { query: "query { viewer { login databaseId } }" };
    const request = { repository, method: "POST", url, body, repeatable: true, signal } as const;
    return parsed(Viewer, await this.client.send(request));
  }

  #send(method: ApiRequest["method"], path: string, body?: object): Promise<Answer> {
    const { repository, signal } = this;
    const url = `${this.baseUrl}/repos/${repository}${path}`;
    return this.client.send({
      repository,
      method,
      url,
      body,
      repeatable: method === "GET",
      signal,
    });
  }
}

/**
 * Makes what `find` does not find. When the reply is lost, or GitHub says that it exists, it looks
 * again rather than write twice.
 */
export async function findOrMake<T>(
  find: () => Promise<T | undefined>,
  make: () => Promise<T>,
): Promise<{ value: T; created: boolean }> {
  const before = await find();
  if (before) return { value: before, created: false };
  try {
    return { value: await make(), created: true };
  } catch (error) {
    if (!hasCode(error, "FORGE_UNAVAILABLE", "FORGE_CALL_FAILED", "FORGE_REJECTED")) throw error;
    const after = await find();
    if (!after) throw error;
    return { value: after, created: error.code !== "FORGE_REJECTED" };
  }
}
