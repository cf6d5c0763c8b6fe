/** The API server's reasons, and the few that Outrigger adds. Servers may send others. */
export type ApiReason =
  | "NotFound"
  | "AlreadyExists"
  | "Conflict"
  | "Invalid"
  | "BadRequest"
  | "Forbidden"
  | "Unauthorized"
  | "Expired"
  | "TooManyRequests"
  | "UnsupportedMediaType"
  | "RequestEntityTooLarge"
  /** The cluster does not serve this kind, because its CRD is not installed, or this subresource of it. */
  | "NotServed"
  /** The relay's own rules or settings forbid the call. */
  | "Refused"
  /** `apply` found an object that belongs to somebody else. */
  | "NotOwned"
  /** The write would give a child to an owner that is being deleted, or is gone. */
  | "OwnerDeleted"
  /** The call did not reach the API server, or a read got no answer. Nothing changed. */
  | "Unavailable"
  /** A write got no answer. It may have happened, and is never sent again. */
  | "UnknownOutcome"
  | (string & {});

/** One of the API server's grounds for refusing an object. */
export interface FailureCause {
  /** Such as `FieldValueInvalid` or `FieldValueForbidden`. */
  reason?: string | undefined;
  /** The path of the field, such as `spec.strategy.rollingUpdate`. */
  field?: string | undefined;
}

export interface ApiFailure {
  /** The HTTP status, or 0 where there was no answer. */
  code: number;
  reason: ApiReason;
  message: string;
  retryAfterMs?: number | undefined;
  /** From the `details.causes` of the API server's Status. */
  causes?: readonly FailureCause[] | undefined;
}

/** A call to the cluster that failed. */
export class ApiError extends Error implements ApiFailure {
  override readonly name = "ApiError";
  readonly code: number;
  readonly reason: ApiReason;
  readonly retryAfterMs: number | undefined;
  readonly causes?: readonly FailureCause[] | undefined;

  constructor({ code, reason, message, retryAfterMs, causes }: ApiFailure) {
    super(message);
    this.code = code;
    this.reason = reason;
    this.retryAfterMs = retryAfterMs;
    this.causes = causes;
  }
}

/** Whether `error` is an `ApiError`, with one of `reasons` if any are given. */
export function isApiError(error: unknown, ...reasons: ApiReason[]): error is ApiError {
  return error instanceof ApiError && (reasons.length === 0 || reasons.includes(error.reason));
}

/** For `catch`: gives `undefined` for an `ApiError` with one of these reasons, and throws anything else again. */
export function ignoring(...reasons: [ApiReason, ...ApiReason[]]): (error: unknown) => undefined {
  return (error) => {
    if (!isApiError(error, ...reasons)) throw error;
  };
}

/** An object that does not fit the schema of its kind. */
export class SchemaError extends Error {
  override readonly name = "SchemaError";
  /** @internal The uid of the object. */
  declare uid?: string;
}

/** Cuts a message short. The API server may quote a whole value before it says what is wrong, so its last words stay. */
export function abridged(message: string, length: number): string {
  if (message.length <= length) return message;
  const [end = ""] = /: [a-z]+( [a-z]+){1,10}]?$/.exec(message.slice(-100)) ?? [];
  return `${message.slice(0, length - end.length - 1)}…${end}`;
}

/** The text of anything thrown, followed by what its causes add. */
export function messageOf(error: unknown): string {
  let text = "";
  let link = error;
  for (let depth = 0; depth < 5 && link !== undefined; depth++) {
    const part = describe(link);
    if (!text.includes(part)) text += text ? `: ${part}` : part;
    link = link instanceof Error ? link.cause : undefined;
  }
  return text || "unknown error";
}

function describe(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(describe).join("; ");
  if (error instanceof Error) return error.message;
  try {
    return typeof error === "object" ? JSON.stringify(error) : String(error);
  } catch {
    return "an unprintable value";
  }
}
