import { getSystemErrorName } from "node:util";
import type { VsockCalls } from "./addon.ts";
import { type Clock, pause } from "./clock.ts";
import { VmtoolsError } from "./error.ts";
import type { Link, Protocol } from "./link.ts";
import { encodeData, encodeHeartbeat, PacketReader } from "./vsock-packet.ts";

const HYPERVISOR_CID = 0;
const PORTS = { rpci: 976, tclo: 975 };
const HIGHEST_PRIVILEGED_PORT = 1023;
const Errno = { interrupted: -4, again: -11, addressInUse: -98, reset: -104, inProgress: -115 };

/** The host resets a connection from a source port that it has not yet let go of. */
const MAX_RESETS = 8;
/** Just past the kernel's own two seconds. */
const WRITABLE_TIMEOUT_MS = 2500;
const HEARTBEAT_MS = 1000;
const HEARTBEAT = encodeHeartbeat();
const NO_HEARTBEAT = new Uint8Array(0);

// Node's event loop cannot watch a vsock. A healthy host answers at once, so one short blocking wait catches
// nearly every reply, and timers take over from there. The long wait for a command is left to a thread.
const BLOCKING_WAIT_MS = 2;
const READS_PER_TURN = 64;

async function untilWritable(calls: VsockCalls, clock: Clock, fd: number, deadline: number, signal?: AbortSignal) {
  for (let delay = 1; calls.vsockWait(fd, true, delay === 1 ? BLOCKING_WAIT_MS : 0) <= 0; delay *= 2) {
    if (clock.now() >= deadline) throw new VmtoolsError("timeout", "the host is silent on vsock");
    await pause(clock, Math.min(delay, 50), signal);
    signal?.throwIfAborted();
  }
}

/** Returns the port that it tried last. Without the right to bind one, the kernel picks an ordinary port. */
function bindPrivileged(calls: VsockCalls, fd: number, highest: number): number {
  let port = highest;
  while (port > 0 && calls.vsockBind(fd, port) === Errno.addressInUse) port--;
  return port;
}

/** RPCI comes from a port below 1024 if it can, since a hardened VM serves no other. */
export async function dialVsock(
  calls: VsockCalls,
  clock: Clock,
  protocol: Protocol,
  signal?: AbortSignal,
): Promise<Link> {
  let sourcePort = HIGHEST_PRIVILEGED_PORT;
  for (let attempt = 1; ; attempt++) {
    const fd = calls.vsockOpen();
    if (fd < 0) throw new VmtoolsError("unavailable", `no vsock: ${getSystemErrorName(fd)}`);
    let result: number | undefined;
    try {
      if (protocol === "rpci") sourcePort = bindPrivileged(calls, fd, sourcePort) - 1;
      result = calls.vsockConnect(fd, HYPERVISOR_CID, PORTS[protocol]);
      if (result === Errno.inProgress) {
        await untilWritable(calls, clock, fd, clock.now() + WRITABLE_TIMEOUT_MS, signal);
        result = calls.vsockError(fd);
      }
    } finally {
      if (result !== 0) calls.vsockClose(fd);
    }
    if (result === 0) return new VsockLink(calls, clock, fd);
    if (result !== Errno.reset || protocol !== "rpci" || attempt === MAX_RESETS) {
      throw new VmtoolsError(
        "unavailable",
        `cannot connect to vsock port ${PORTS[protocol]}: ${getSystemErrorName(result)}`,
      );
    }
  }
}

class VsockLink implements Link {
  readonly transport = "vsock";
  readonly #calls: VsockCalls;
  readonly #clock: Clock;
  readonly #reader = new PacketReader();
  #fd: number | undefined;
  /** Heartbeats start after the first message. */
  #heartbeatDue: number | undefined;

  constructor(calls: VsockCalls, clock: Clock, fd: number) {
    this.#calls = calls;
    this.#clock = clock;
    this.#fd = fd;
  }

  send(message: Uint8Array, signal?: AbortSignal): Promise<void> {
    return this.#write(encodeData(message), signal);
  }

  async idle(_longestPollMs: number, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const fd = this.#openFd();
    const beat = this.#heartbeatDue === undefined ? NO_HEARTBEAT : HEARTBEAT;
    const firstMs = this.#heartbeatDue === undefined ? HEARTBEAT_MS : this.#heartbeatDue - this.#clock.now();
    const wake = () => void this.#calls.vsockShutdown(fd);
    signal.addEventListener("abort", wake);
    // Node joins its pool's threads before it exits.
    process.on("exit", wake);
    try {
      const beats = await this.#calls.vsockIdle(fd, beat, Math.max(0, firstMs));
      if (beats < 0) throw broken(beats);
      if (beats > 0 && beat === HEARTBEAT) this.#heartbeatDue = this.#clock.now() + HEARTBEAT_MS;
    } finally {
      signal.removeEventListener("abort", wake);
      process.off("exit", wake);
    }
  }

  async receive(expected: boolean): Promise<Buffer | undefined> {
    const fd = this.#openFd();
    if (expected) this.#calls.vsockWait(fd, false, BLOCKING_WAIT_MS);
    for (let reads = 0; reads < READS_PER_TURN; reads++) {
      const count = this.#calls.vsockReceive(fd, this.#reader.space);
      if (count === Errno.again || count === Errno.interrupted) break;
      if (count <= 0) throw broken(count);
      const message = this.#reader.advance(count);
      if (message !== undefined) return message;
    }
    return undefined;
  }

  close(): void {
    if (this.#fd !== undefined) this.#calls.vsockClose(this.#fd);
    this.#fd = undefined;
  }

  /** After a close the number may belong to another file. */
  #openFd(): number {
    if (this.#fd === undefined) throw new VmtoolsError("lost", "the vsock connection is closed");
    return this.#fd;
  }

  async #write(packet: Buffer, signal?: AbortSignal): Promise<void> {
    const deadline = this.#clock.now() + WRITABLE_TIMEOUT_MS;
    for (let rest = packet; rest.length > 0; ) {
      const count = this.#calls.vsockSend(this.#openFd(), rest);
      if (count > 0) rest = rest.subarray(count);
      else if (count === Errno.again) await untilWritable(this.#calls, this.#clock, this.#openFd(), deadline, signal);
      else if (count !== Errno.interrupted) throw broken(count);
    }
    this.#heartbeatDue = this.#clock.now() + HEARTBEAT_MS;
  }
}

function broken(result: number): VmtoolsError {
  return new VmtoolsError(
    "lost",
    result === 0 ? "the host closed the vsock" : `vsock failed: ${getSystemErrorName(result)}`,
  );
}
