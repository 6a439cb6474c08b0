import { type Backdoor, BP, BX, CX, DI, DX, REGISTER_COUNT, SI } from "./backdoor.ts";
import { type Clock, pollUntil, yieldToEventLoop } from "./clock.ts";
import { VmtoolsError } from "./error.ts";
import { type Link, MAX_RECEIVE_BYTES, type Protocol, tooLarge } from "./link.ts";

// Numbers are from open-vm-tools, lib/include/guest_msg_def.h.
const MESSAGE_COMMAND = 30;
const PROTOCOLS = { rpci: 0x49435052, tclo: 0x4f4c4354 };
const WANT_COOKIE = 0x80000000;
const Step = { open: 0, sendSize: 1, sendData: 2, receiveSize: 3, receiveData: 4, acknowledge: 5, close: 6 };
const Status = { success: 0x01, waiting: 0x02, checkpoint: 0x10, highBandwidth: 0x80 };

/** The pause after a message. It doubles while the host has nothing to say. */
const FIRST_POLL_MS = 10;

/** A checkpoint is rare, so a host that keeps reporting one is broken. */
const MAX_RESTARTS = 32;

/** Without high bandwidth, four bytes cost a round trip to the hypervisor. Others get a turn after this many bytes. */
const BYTES_PER_TURN = 1024;

/** One message channel of the backdoor. A VM has only 128, so always close it. */
export class BackdoorLink implements Link {
  readonly transport = "backdoor";
  readonly #backdoor: Backdoor;
  readonly #clock: Clock;
  readonly #registers = new Uint32Array(REGISTER_COUNT);
  #id = 0;
  #cookieHigh = 0;
  #cookieLow = 0;
  #closed = false;
  #pauseMs = 0;
  /** The status of a size step that a poll has taken for `receive`. The registers still hold the rest. */
  #offer: number | undefined;

  constructor(backdoor: Backdoor, clock: Clock, protocol: Protocol) {
    this.#clock = clock;
    this.#backdoor = backdoor;
    const opens = (flags: number) => this.#insist(Step.open, PROTOCOLS[protocol] | flags) & Status.success;
    // Old hosts refuse the cookie flag.
    if (!opens(WANT_COOKIE) && !opens(0)) {
      throw new VmtoolsError("unavailable", `the host refused to open ${protocol.toUpperCase()} on the backdoor`);
    }
    this.#id = this.#read(DX) >>> 16;
    this.#cookieHigh = this.#read(SI);
    this.#cookieLow = this.#read(DI);
  }

  async send(message: Uint8Array, signal?: AbortSignal): Promise<void> {
    this.#pauseMs = FIRST_POLL_MS;
    for (let attempt = 0; attempt < MAX_RESTARTS; attempt++) {
      const offer = this.#announce(Step.sendSize, message.length);
      if (message.length === 0) return;
      const status =
        offer & Status.highBandwidth ? this.#transfer(message, true) : await this.#sendWords(message, signal);
      if (completed(status)) return;
    }
    throw endlessCheckpoints();
  }

  async idle(longestPollMs: number, signal: AbortSignal): Promise<void> {
    const nextPause = () => {
      const ms = Math.min(this.#pauseMs, longestPollMs);
      this.#pauseMs = Math.max(ms * 2, FIRST_POLL_MS);
      return ms;
    };
    await pollUntil(this.#clock, () => this.#poll(), nextPause, signal);
  }

  async receive(_expected: boolean, signal?: AbortSignal): Promise<Buffer | undefined> {
    for (let attempt = 0; attempt < MAX_RESTARTS; attempt++) {
      const offer = this.#offer ?? this.#announce(Step.receiveSize, 0);
      this.#offer = undefined;
      if (!(offer & Status.waiting)) return undefined;
      this.#expectEcho(Step.sendSize);
      const message = allocate(this.#read(BX));
      const status =
        offer & Status.highBandwidth && message.length > 0
          ? this.#transfer(message, false)
          : await this.#receiveWords(message, signal);
      if (completed(status) && completed(this.#step(Step.acknowledge, Status.success))) return message;
    }
    throw endlessCheckpoints();
  }

  close(): void {
    if (!this.#closed) this.#insist(Step.close, 0);
    this.#closed = true;
  }

  /** The host says nothing until it has seen a message, if only an empty one. */
  #poll(): boolean {
    this.#announce(Step.sendSize, 0);
    const offer = this.#announce(Step.receiveSize, 0);
    if (offer & Status.waiting) this.#offer = offer;
    return this.#offer !== undefined;
  }

  #read(register: number): number {
    return this.#registers[register] ?? 0;
  }

  #step(step: number, argument: number): number {
    const registers = this.#registers;
    registers[BX] = argument;
    registers[CX] = (step << 16) | MESSAGE_COMMAND;
    registers[DX] = this.#id << 16;
    registers[SI] = this.#cookieHigh;
    registers[DI] = this.#cookieLow;
    this.#backdoor.call(registers);
    return this.#read(CX) >>> 16;
  }

  /** A checkpoint must not cost the channel its cookie, nor leave it open. */
  #insist(step: number, argument: number): number {
    for (let attempt = 1; ; attempt++) {
      const status = this.#step(step, argument);
      if (status & Status.success || !(status & Status.checkpoint) || attempt === MAX_RESTARTS) return status;
    }
  }

  /** A failure at a size step is final, even with the checkpoint bit. */
  #announce(step: number, argument: number): number {
    const status = this.#step(step, argument);
    if (!(status & Status.success)) throw lost(status);
    return status;
  }

  /** While the guest receives, the host names the sender's step that it is playing. */
  #expectEcho(step: number): void {
    if (this.#read(DX) >>> 16 !== step) throw new VmtoolsError("lost", "the host broke the backdoor protocol");
  }

  #transfer(data: Uint8Array, toHost: boolean): number {
    const registers = this.#registers;
    registers[BX] = Status.success << 16;
    registers[DX] = this.#id << 16;
    // The buffer's address takes SI or DI, and that half of the cookie moves to BP.
    registers[toHost ? BP : SI] = this.#cookieHigh;
    registers[toHost ? DI : BP] = this.#cookieLow;
    this.#backdoor.transfer(registers, data, toHost);
    return this.#read(BX) >>> 16;
  }

  async #sendWords(message: Uint8Array, signal?: AbortSignal): Promise<number> {
    const padded = Buffer.concat([message], message.length + (-message.length & 3));
    for (let at = 0; at < padded.length; at += 4) {
      if (at > 0 && at % BYTES_PER_TURN === 0) await takeTurns(signal);
      const status = this.#step(Step.sendData, padded.readUInt32LE(at));
      if (!(status & Status.success)) return status;
    }
    return Status.success;
  }

  async #receiveWords(message: Buffer, signal?: AbortSignal): Promise<number> {
    for (let at = 0; at < message.length; at += 4) {
      if (at > 0 && at % BYTES_PER_TURN === 0) await takeTurns(signal);
      const status = this.#step(Step.receiveData, Status.success);
      if (!(status & Status.success)) return status;
      this.#expectEcho(Step.sendData);
      const count = Math.min(4, message.length - at);
      message.writeUIntLE(this.#read(BX) % 256 ** count, at, count);
    }
    return Status.success;
  }
}

function allocate(size: number): Buffer {
  if (size > MAX_RECEIVE_BYTES) throw tooLarge(size);
  return Buffer.alloc(size);
}

async function takeTurns(signal?: AbortSignal): Promise<void> {
  await yieldToEventLoop();
  signal?.throwIfAborted();
}

/** False if a checkpoint interrupted the message, which then starts again from its size. */
function completed(status: number): boolean {
  if (status & Status.success) return true;
  if (status & Status.checkpoint) return false;
  throw lost(status);
}

function lost(status: number): VmtoolsError {
  return new VmtoolsError("lost", `the backdoor channel failed with status 0x${status.toString(16)}`);
}

function endlessCheckpoints(): VmtoolsError {
  return new VmtoolsError("lost", `checkpoints interrupted one message ${MAX_RESTARTS} times`);
}
