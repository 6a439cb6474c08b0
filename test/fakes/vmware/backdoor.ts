import type { Trap } from "./supervisor.ts";
import type { Channel, Vmx } from "./vmx.ts";

// The host's side of the backdoor. It shares no code and no constant with the library that it tests.

const [AX, BX, CX, DX, SI, DI, BP] = [0, 1, 2, 3, 4, 5, 6];
const [SUCCESS, WAITING, CLOSED, CHECKPOINT, HIGH_BANDWIDTH] = [0x01, 0x02, 0x04, 0x10, 0x80];
const PROTOCOLS = { 1229148242: "rpci", 1330398036: "tclo" } as const;
const STEPS = ["open", "sendsize", "sendpayload", "recvsize", "recvpayload", "recvstatus", "close"] as const;
const COOKIE_REGISTERS = { in: [SI, DI], outs: [BP, DI], ins: [SI, BP] };
const MAX_CHANNELS = 128;
const MAX_MESSAGE_BYTES = 64 * 1024;
const NOTHING = Buffer.alloc(0);

export type Step = (typeof STEPS)[number] | "outs" | "ins";

interface Open {
  channel: Channel;
  cookie?: number[];
  /** The message on its way in, or out, and how far it has come. */
  incoming?: Buffer;
  position: number;
  /** The host has nothing to say until the guest has spoken, if only an empty message. */
  mayReceive: boolean;
}

export class BackdoorHost {
  /** Each of these steps fails once with the checkpoint bit, in this order. */
  readonly checkpoints: Step[] = [];
  /** How many backdoor instructions the guest has run. */
  instructions = 0;
  readonly #vmx: Vmx;
  readonly #open = new Map<number, Open>();
  #opened = 0;

  constructor(vmx: Vmx) {
    this.#vmx = vmx;
  }

  get openChannels(): number {
    return this.#open.size;
  }

  /** Never offers `vmcall` or `vmmcall`, which would reach this machine's own hypervisor. */
  cpuid(words: Uint32Array): void {
    const vendor = Buffer.from((this.#vmx.options.vendor ?? "VMwareVMware").padEnd(12, "\0"));
    words.set(
      words[AX] === 0x40000000 ? [0x40000010, ...[0, 4, 8].map((at) => vendor.readUInt32LE(at))] : [0, 0, 0, 0],
    );
  }

  answer(trap: Trap): void {
    const { words, kind, data } = trap;
    const { backdoor = "open", highBandwidth = true } = this.#vmx.options;
    this.instructions++;
    trap.data = NOTHING;
    const command = kind === "in" ? words[CX] & 0xffff : 30;
    if (backdoor === "faults") trap.kind = "fault";
    else if (command === 10) words.set([6, 0x564d5868, 2]);
    else if (command !== 30) words[AX] = 0xffffffff;
    else {
      const step = (kind === "in" ? STEPS[words[CX] >>> 16] : kind) as Step;
      const status = backdoor === "open" ? this.#step(step, trap, data) : 0;
      words[kind === "in" ? CX : BX] = (status | (status & SUCCESS && highBandwidth ? HIGH_BANDWIDTH : 0)) << 16;
    }
  }

  #step(step: Step, trap: Trap, data: Buffer): number {
    const { words, kind } = trap;
    if (this.checkpoints[0] === step) {
      this.checkpoints.shift();
      return CHECKPOINT;
    }
    if (step === "open") return this.#openChannel(words);
    const open = this.#open.get(words[DX] >>> 16);
    if (!open || open.cookie?.some((half, index) => half !== words[COOKIE_REGISTERS[kind][index]])) return CLOSED;
    const outgoing = open.mayReceive ? open.channel.outbox[0] : undefined;
    switch (step) {
      case "sendsize":
        if (words[BX] > MAX_MESSAGE_BYTES) return 0;
        open.incoming = Buffer.alloc(words[BX]);
        open.position = 0;
        return this.#take(open, NOTHING);
      case "sendpayload":
        return this.#take(open, Buffer.from(words.slice(BX, BX + 1).buffer));
      case "outs":
        words[CX] = 0;
        return this.#take(open, data);
      case "recvsize":
        if (!outgoing) return SUCCESS;
        open.position = 0;
        words[BX] = outgoing.length;
        words[DX] = 1 << 16;
        return SUCCESS | WAITING;
      case "recvpayload":
        if (!outgoing || open.position >= outgoing.length) return 0;
        words[BX] = outgoing.readUIntLE(open.position, Math.min(4, outgoing.length - open.position));
        words[DX] = 2 << 16;
        open.position += 4;
        return SUCCESS;
      case "ins":
        if (outgoing?.length !== words[CX]) return 0;
        trap.data = outgoing;
        words[CX] = 0;
        return SUCCESS;
      case "recvstatus":
        open.channel.outbox.shift();
        open.mayReceive = false;
        return SUCCESS;
      default:
        open.channel.close();
        return SUCCESS;
    }
  }

  #openChannel(words: Uint32Array): number {
    const protocol = PROTOCOLS[words[BX] & 0x7fffffff];
    const wantsCookie = words[BX] >>> 31 === 1;
    if (!protocol || (wantsCookie && this.#vmx.options.cookies === false) || this.#open.size >= MAX_CHANNELS) return 0;
    const id = (this.#opened++ % 0xffff) + 1;
    const cookie = wantsCookie ? [0xc0de0000 + id, 0xfeed0000 + id] : undefined;
    const channel = this.#vmx.open({ protocol, transport: "backdoor", onClose: () => this.#open.delete(id) });
    this.#open.set(id, { channel, cookie, position: 0, mayReceive: false });
    words.set([id << 16, ...(cookie ?? [0, 0])], DX);
    return SUCCESS;
  }

  #take(open: Open, bytes: Buffer): number {
    const { incoming } = open;
    if (!incoming) return 0;
    open.position += bytes.copy(incoming, open.position);
    if (open.position === incoming.length) {
      open.incoming = undefined;
      open.mayReceive = true;
      open.channel.deliver(incoming);
    }
    return SUCCESS;
  }
}
