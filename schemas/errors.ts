import { z } from "zod";
import { auditErrors } from "./codes/audit.ts";
import { forensicsErrors } from "./codes/forensics.ts";
import { gitopsErrors } from "./codes/gitops.ts";
import { vcsErrors } from "./codes/vcs.ts";

/** Every error code, with the HTTP status that carries it. */
export const errorStatus = {
  INVALID_REQUEST: 400,
  INVALID_CLASS: 400,
  INVALID_QUERY: 400,
  UNAUTHENTICATED: 401,
  INVALID_SIGNATURE: 401,
  FORBIDDEN: 403,
  SECURITY_POLICY_BLOCKED: 403,
  NOT_FOUND: 404,
  QUERY_TIMEOUT: 408,
  STALE_PREMISE: 409,
  VERSION_CONFLICT: 409,
  ALREADY_CLAIMED: 409,
  ALREADY_HANDLED: 409,
  LEASE_LOST: 409,
  INVALID_CHECKPOINT: 409,
  RECORD_ARCHIVED: 409,
  RECORD_FULL: 409,
  ABORTED: 409,
  INCOMPATIBLE_CLASS: 409,
  REBUILD_RUNNING: 409,
  TOO_LARGE: 413,
  UNKNOWN_FIELD: 422,
  INVALID_OPERATION: 422,
  INVALID_VALUE: 422,
  EVIDENCE_REQUIRED: 422,
  IDEMPOTENCY_KEY_REUSED: 422,
  OVERLOADED: 429,
  INTERNAL: 500,
  NOT_CONFIGURED: 503,
  LOG_UNAVAILABLE: 503,
  LOG_FULL: 503,
  LOG_DIVERGED: 503,
  OUTCOME_UNKNOWN: 503,
  CLOCK_SKEW: 503,
  IDENTITY_UNAVAILABLE: 503,
  DATABASE_UNAVAILABLE: 503,
  PROJECTION_BEHIND: 503,
  PROJECTION_DIVERGED: 503,
  SERVICE_UNAVAILABLE: 503,
  CREDENTIAL_PROXY_BUSY: 503,
  ...vcsErrors,
  ...gitopsErrors,
  ...auditErrors,
  ...forensicsErrors,
} as const;

export type ErrorCode = keyof typeof errorStatus;
export const ErrorCode = z.enum(Object.keys(errorStatus) as ErrorCode[]);

export const ErrorBody = z
  .looseObject({ error: ErrorCode, message: z.string().optional() })
  .meta({ id: "Error" });
export type ErrorBody = z.infer<typeof ErrorBody>;

/** A failure that the caller is told about by code. */
export class FleetlogError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  get status(): number {
    return errorStatus[this.code];
  }

  get body(): ErrorBody {
    return { error: this.code, message: this.message };
  }
}

/** An error whose body, and perhaps status, is given as it is. */
export class Refused extends FleetlogError {
  readonly #body: ErrorBody;
  readonly #status: number;

  constructor(body: ErrorBody, status: number = errorStatus[body.error]) {
    super(body.error, body.message ?? body.error);
    this.#body = body;
    this.#status = status;
  }

  override get status(): number {
    return this.#status;
  }

  override get body(): ErrorBody {
    return this.#body;
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is FleetlogError {
  return error instanceof FleetlogError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  // A refused connection to a name with several addresses is an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

const maxIssuesShown = 20;

/** One line that names each thing wrong by its path. */
export function describeIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, maxIssuesShown)
    .map((issue) => {
      const reason = issue.code === "invalid_key" ? issue.issues[0]?.message : issue.message;
      return issue.path.length > 0 ? `${z.core.toDotPath(issue.path)}: ${reason}` : reason;
    })
    .join("; ");
}

/** Input with more values than this is refused at its first fault. */
const maxValuesExplained = 20_000;

function isSmall(input: unknown): boolean {
  const values = [input];
  for (const value of values) {
    if (typeof value !== "object" || value === null) continue;
    for (const child of Array.isArray(value) ? value : Object.values(value))
      if (values.push(child) > maxValuesExplained) return false;
  }
  return true;
}

/** As `safeParse`, which would gather a gigabyte of faults from a megabyte of empty objects. */
export function parseBounded<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  context?: z.core.ParseContext<z.core.$ZodIssue>,
) {
  const early = { ...context, abortEarly: true };
  const parsed = schema.safeParse(input, early);
  return parsed.success || !isSmall(input) ? parsed : schema.safeParse(input, context);
}

export function parseOrThrow<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  code: ErrorCode = "INVALID_REQUEST",
): z.output<Schema> {
  const parsed = parseBounded(schema, input);
  if (!parsed.success) throw new FleetlogError(code, describeIssues(parsed.error));
  return parsed.data;
}
