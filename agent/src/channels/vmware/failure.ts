import { type Requester, VmtoolsError, type VmtoolsErrorCode } from "node-vmtools-rpc";
import { AgentError, describeError, type ErrorCode } from "../../model/error.ts";

const CODES: Record<VmtoolsErrorCode, ErrorCode> = {
  unsupported: "unsupported",
  unavailable: "unavailable",
  lost: "unavailable",
  timeout: "unavailable",
  "too-large": "refused",
  refused: "refused",
};

/** For a failed read of the guestinfo key `subject`. Of the library's errors, only a refusal names the key itself. */
export function toAgentError(error: unknown, subject: string): unknown {
  if (!(error instanceof VmtoolsError)) return error;
  const message = error.code === "refused" ? error.message : `${subject}: ${error.message}`;
  return new AgentError(CODES[error.code], message, error);
}

/** Whether the same request would fail again. */
export function isRefusal(error: unknown): boolean {
  return !(error instanceof VmtoolsError) || CODES[error.code] === "refused";
}

/** The library's messages hold no values, so they are as safe to publish as our own. */
export function describeFailure(error: unknown): string {
  return error instanceof VmtoolsError ? error.message : describeError(error);
}

/** A hardened VM serves only vsock, which Talos's seccomp profile denies to every extension service. */
export function explainingHardening(rpci: Requester): Requester {
  return {
    async request(message, signal) {
      const reply = await rpci.request(message, signal);
      if (reply.ok || !reply.data.includes("Permission denied")) return reply;
      throw new VmtoolsError(
        "refused",
        "the host denies permission: this VM is hardened to serve only vsock, which a Talos service cannot open; remove its guest_rpc.rpci.auth.cmd settings",
      );
    },
  };
}
