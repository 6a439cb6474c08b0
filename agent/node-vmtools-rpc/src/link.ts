import { VmtoolsError } from "./error.ts";

export type Transport = "vsock" | "backdoor";

/** On RPCI the guest asks, and on TCLO the host does. */
export type Protocol = "rpci" | "tclo";

/** The most that a host accepts in one message. */
export const MAX_SEND_BYTES = 64 * 1024;

/** Hosts set no limit on what they send, so this one is ours. */
export const MAX_RECEIVE_BYTES = 8 * 1024 * 1024;

export function tooLarge(size: number): VmtoolsError {
  return new VmtoolsError("too-large", `the host's message of ${size} bytes is past the limit of 8 MiB`);
}

/** An open channel. After a call has failed, it can only be closed. */
export interface Link {
  readonly transport: Transport;
  send(message: Uint8Array, signal?: AbortSignal): Promise<void>;
  /** Shows the host that the guest is alive, until there may be something to receive or `signal` aborts. */
  idle(longestPollMs: number, signal: AbortSignal): Promise<void>;
  /** The next message, or undefined if none has arrived. `expected` allows a very short blocking wait for it. */
  receive(expected: boolean, signal?: AbortSignal): Promise<Buffer | undefined>;
  close(): void;
}

/** The ways to the host. Each fails with `unavailable` where it is closed. */
export interface Dialer {
  vsock(protocol: Protocol, signal?: AbortSignal): Promise<Link>;
  backdoor(protocol: Protocol): Link;
}
