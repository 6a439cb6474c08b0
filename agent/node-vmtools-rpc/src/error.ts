/**
 * - `unsupported`: the addon cannot be loaded.
 * - `unavailable`: no channel to the host could be opened.
 * - `lost`: an open channel failed, as after a migration or a snapshot revert.
 * - `timeout`: the host did not answer in time.
 * - `too-large`: a message is past a size limit.
 * - `refused`: the host answered with a failure.
 */
export type VmtoolsErrorCode = "unsupported" | "unavailable" | "lost" | "timeout" | "too-large" | "refused";

/** Its message never holds a guestinfo value. */
export class VmtoolsError extends Error {
  readonly code: VmtoolsErrorCode;

  constructor(code: VmtoolsErrorCode, message: string, cause?: unknown) {
    super(message, { cause });
    this.name = "VmtoolsError";
    this.code = code;
  }
}

export function hasCode(error: unknown, code: VmtoolsErrorCode): boolean {
  return error instanceof VmtoolsError && error.code === code;
}
