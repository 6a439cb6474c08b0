import { randomInt } from "node:crypto";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { waitFor } from "./agent.ts";

/** Emulation on a busy machine is slow. */
const PATIENCE_MS = 120_000;

/** The host's end of the QEMU guest agent protocol. Text, in both directions, holds a byte in each character. */
export class QemuClient {
  readonly #socket: Socket;
  #received = "";
  #wake = () => {};

  private constructor(socket: Socket) {
    this.#socket = socket;
    socket.on("data", (bytes) => {
      this.#received += bytes.toString("latin1");
      this.#wake();
    });
    socket.on("error", () => {}).on("close", () => this.#wake());
    socket.setTimeout(PATIENCE_MS).on("timeout", () => this.#wake());
  }

  /** Waits for something to listen on `path`: the agent's `--qga-listen`, qemu-ga, or QEMU's end of the port. */
  static connect(path: string): Promise<QemuClient> {
    return waitFor(`a listener on ${path}`, () => {
      const socket = connect(path);
      return once(socket, "connect").then(
        () => new QemuClient(socket),
        () => undefined,
      );
    });
  }

  send(text: string): void {
    this.#socket.write(text, "latin1");
  }

  /** The next reply as it came, with its line break. */
  async line(): Promise<string> {
    const deadline = performance.now() + PATIENCE_MS;
    while (!this.#received.includes("\n")) {
      if (this.#socket.destroyed) throw new Error("the guest agent's socket closed before a reply");
      if (performance.now() > deadline - 1000) throw new Error("the guest agent did not answer");
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    const line = this.#received.slice(0, this.#received.indexOf("\n") + 1);
    this.#received = this.#received.slice(line.length);
    return line;
  }

  /** Sends a sync, and gives all that arrived before its reply. That shows silence without a wait. */
  async sync(): Promise<string> {
    const id = randomInt(2 ** 47);
    this.send(request("guest-sync", { id }));
    let before = "";
    for (;;) {
      const line = await this.line();
      if (line === `{"return": ${id}}\n`) return before;
      before += line;
    }
  }

  /** The whole reply: `{ return }` or `{ error: { class, desc } }`. */
  async ask(execute: string, args?: object) {
    this.send(request(execute, args));
    return JSON.parse(await this.line());
  }

  /** The value of a command that must succeed. */
  async call(execute: string, args?: object) {
    const reply = await this.ask(execute, args);
    if (reply.error) throw new Error(`${execute}: ${reply.error.desc}`);
    return reply.return;
  }

  /** `guest-exec`, then `guest-exec-status` until the program has ended. */
  async exec(path: string, ...arg: string[]): Promise<{ exitcode: number; output: string }> {
    const { pid } = await this.call("guest-exec", { path, arg, "capture-output": true });
    const status = await waitFor(`${path} to end`, async () => {
      const reply = await this.call("guest-exec-status", { pid });
      return reply.exited && reply;
    });
    return { exitcode: status.exitcode, output: Buffer.from(status["out-data"], "base64").toString() };
  }

  /** What was sent still arrives. */
  close(): void {
    this.#socket.destroySoon();
  }
}

export function request(execute: string, args?: object): string {
  return Buffer.from(`${JSON.stringify({ execute, arguments: args })}\n`).toString("latin1");
}
