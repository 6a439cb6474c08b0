import { once } from "node:events";
import { createServer, type Server } from "node:net";
import { constants } from "node:os";
import { join } from "node:path";
import type { Trap } from "./supervisor.ts";
import type { Vmx } from "./vmx.ts";

// The host's side of vsock, on Unix sockets that the supervisor puts in its place.

const PORTS = { 975: "tclo", 976: "rpci" } as const;
const { EACCES, EADDRINUSE, EAFNOSUPPORT, ECONNRESET } = constants.errno;

/** As real hosts do, it leaves out the type field. */
function packet(payload: Buffer): Buffer {
  const head = Buffer.alloc(16);
  for (const [index, word] of [12 + payload.length, 2, 2, payload.length].entries())
    head.writeUInt32BE(word, index * 4);
  return Buffer.concat([head, payload]);
}

/** A heartbeat has none, and counts as an empty message. */
function payloadOf(body: Buffer): Buffer {
  for (let at = 0; at < body.length; ) {
    const size = body.readUInt32BE(at) === 2 ? body.readUInt32BE(at + 8) : 4;
    if (body.readUInt32BE(at + 4) === 2) return body.subarray(at + 12, at + 12 + size);
    at += 12 + size;
  }
  return Buffer.alloc(0);
}

export class VsockHost {
  /** How many vsock sockets the guest has asked for. */
  sockets = 0;
  /** The connections that were accepted. */
  readonly connections: { port: number; sourcePort?: number }[] = [];
  readonly #vmx: Vmx;
  #folder = "";
  readonly #servers: Server[] = [];
  /** Source ports by thread and descriptor, and then by the port that they are connecting to. */
  readonly #bound = new Map<string, number>();
  readonly #arriving = { 975: [], 976: [] };

  constructor(vmx: Vmx) {
    this.#vmx = vmx;
  }

  async listen(folder: string): Promise<void> {
    this.#folder = folder;
    for (const port of [975, 976]) {
      const server = createServer((socket) => {
        const { feed, close } = this.accept(
          port,
          (bytes) => socket.write(bytes),
          () => socket.destroy(),
        );
        socket.on("data", feed).on("close", close).on("error", close);
      });
      this.#servers.push(server);
      await once(server.listen(join(this.#folder, String(port))), "listening");
    }
  }

  close(): void {
    for (const server of this.#servers) server.close();
  }

  answer(trap: Trap): void {
    trap.words[0] = this.#errno(trap);
  }

  #errno(trap: Trap): number {
    const [descriptor, cid, port] = trap.words;
    const { vsock = [], takenPorts = [], unprivileged } = this.#vmx.options;
    const key = `${trap.thread} ${descriptor}`;
    if (trap.kind === "socket") {
      this.sockets++;
      return vsock.length > 0 ? 0 : EAFNOSUPPORT;
    }
    if (trap.kind === "bind") {
      if (port < 1024 && unprivileged) return EACCES;
      if (takenPorts.includes(port)) return EADDRINUSE;
      this.#bound.set(key, port);
      return 0;
    }
    const sourcePort = this.#bound.get(key);
    this.#bound.delete(key);
    if (cid !== 0 || !vsock.includes(PORTS[port])) return ECONNRESET;
    this.#arriving[port].push(sourcePort);
    trap.data = Buffer.from(join(this.#folder, String(port)));
    return 0;
  }

  /** Takes the connection that the last `connect` to `port` was promised. Returns the calls for the guest's side. */
  accept(port: number, write: (bytes: Buffer) => void, onClose: () => void) {
    const sourcePort = this.#arriving[port].shift();
    this.connections.push({ port, sourcePort });
    const channel = this.#vmx.open({
      protocol: PORTS[port],
      transport: "vsock",
      privileged: sourcePort < 1024,
      push: (message) => write(packet(message)),
      onClose,
    });
    let pending = Buffer.alloc(0);
    const feed = (chunk: Uint8Array): void => {
      pending = Buffer.concat([pending, chunk]);
      while (pending.length >= 4 && pending.length >= 4 + pending.readUInt32BE()) {
        const body = pending.subarray(4, 4 + pending.readUInt32BE());
        pending = pending.subarray(4 + body.length);
        channel.deliver(payloadOf(body));
      }
    };
    return { feed, close: channel.close };
  }
}
