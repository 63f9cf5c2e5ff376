import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import type { Grant } from "../../../schemas/keys.ts";
import { ApiError } from "./api.ts";
import type { Loaded } from "./loading.ts";
import { Caller } from "./session.ts";

const headlines: Partial<Record<ApiError["code"], string>> = {
  UNREACHABLE: "The server does not answer",
  UNAUTHENTICATED: "You are not signed in",
  FORBIDDEN: "You may not see this",
  NOT_FOUND: "There is nothing here",
  INVALID_QUERY: "Postgres refused the query",
  QUERY_TIMEOUT: "The query took too long",
  DATABASE_UNAVAILABLE: "Postgres is not available",
  LOG_UNAVAILABLE: "The log is not available",
  PROJECTION_BEHIND: "The read models are behind the log",
  OVERLOADED: "The server is busy",
};

export function reasonOf(error: unknown): string {
  if (error instanceof ApiError) return error.body.message ?? error.code;
  return error instanceof Error ? error.message : String(error);
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Failure({ error, retry }: { error: unknown; retry?: () => void }) {
  const headline = error instanceof ApiError ? headlines[error.code] : undefined;
  return (
    <div class="notice bad" role="alert">
      <p>
        <strong>{headline ?? "That failed"}:</strong> {reasonOf(error)}
      </p>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

/** What has loaded stays in view under a later failure. */
export function Await<T>(props: { loaded: Loaded<T>; children: (value: T) => ComponentChildren }) {
  const { value, error, retry } = props.loaded;
  return (
    <>
      {error !== undefined && <Failure error={error} retry={retry} />}
      {value !== undefined && props.children(value)}
      {value === undefined && error === undefined && (
        <p class="loading" role="status">
          Loading…
        </p>
      )}
    </>
  );
}

export function NeedsGrant(props: { grant: Grant; what: string; children: ComponentChildren }) {
  const { identity, grants } = useContext(Caller);
  if (grants.includes(props.grant)) return <>{props.children}</>;
  return (
    <Empty title={`${props.what} needs the ${props.grant} grant`}>
      <p>You are signed in as {identity}, who does not have it.</p>
    </Empty>
  );
}
