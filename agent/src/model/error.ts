/**
 * - `unavailable`: the peer is away, busy or too slow; trying again may help.
 * - `refused`: the peer understood and said no; the same request will fail again.
 * - `unsupported`: this machine or this Talos stage cannot do it.
 * - `io`: a file or device failed.
 */
export type ErrorCode = "unavailable" | "refused" | "unsupported" | "io";

/** Failed I/O. The message is safe to log and to show to the hypervisor; the cause may not be. */
export class AgentError extends Error {
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, cause?: unknown) {
    super(message, { cause });
    this.name = "AgentError";
    this.code = code;
  }
}

/**
 * Text about any thrown value that is safe to publish. Only our own messages and system error codes pass:
 * a library's message may quote the machine config or user data that it was working on.
 */
export function describeError(error: unknown): string {
  if (error instanceof AgentError) return error.message;
  if (!(error instanceof Error)) return "unexpected failure";
  if ("syscall" in error && "code" in error) return `${String(error.syscall)}: ${String(error.code)}`;
  return `unexpected ${error.name}`;
}

/** A request got no answer, so it may yet take effect. */
export class NoAnswer extends AgentError {}

export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}
