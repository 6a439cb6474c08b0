import { writeSync } from "node:fs";
import { Socket, type SocketConstructorOpts } from "node:net";
import type { Clock } from "../../../model/ports.ts";
import type { Dispatch } from "../dispatch.ts";
import { Session } from "../session.ts";

/** Shared by all clients, since each read is turned into text at once. */
const input = Buffer.allocUnsafeSlow(16 * 1024);

/**
 * Serves a connection that was accepted paused, and gives the socket that takes its place. Node's streams cost more
 * than a whole ping does in qemu-ga, so reads go to `onread` and writes to the descriptor. A server has no option for
 * either, hence the move of the handle to a new socket.
 */
export function serveClient(accepted: Socket, dispatch: Dispatch, clock: Clock): Socket {
  const handle: { readonly fd: number } = Reflect.get(accepted, "_handle");
  const { fd } = handle;
  Reflect.set(accepted, "_handle", null);
  accepted.destroy();

  const session = new Session(dispatch, clock, (text) => {
    // Once the socket is closed, its descriptor's number may belong to another file.
    if (socket.destroyed) return;
    const sent = socket.writableLength === 0 ? tryWrite(fd, text) : 0;
    // Reading on while the client does not would pile up replies without bound.
    if (sent < text.length && !socket.write(text.slice(sent), "latin1")) socket.pause();
  });
  const onread = { buffer: input, callback: (count: number) => session.receive(input.toString("latin1", 0, count)) };
  const socket = new Socket({ handle, onread, allowHalfOpen: true } as unknown as SocketConstructorOpts);
  socket.on("drain", () => socket.resume());
  // `echo ... | socat` closes its sending side and still waits for the replies.
  socket.on("end", () => session.whenSettled(() => socket.end()));
  socket.on("error", () => socket.destroy());
  socket.on("close", () => session.hangUp());
  return socket;
}

/** The stream deals with a full or broken connection. */
function tryWrite(fd: number, text: string): number {
  try {
    return writeSync(fd, text, null, "latin1");
  } catch {
    return 0;
  }
}
