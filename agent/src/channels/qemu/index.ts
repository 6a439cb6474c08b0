import type { QemuContext } from "./commands/command.ts";
import { createDispatch } from "./dispatch.ts";
import { serveSocket } from "./transport/socket.ts";
import { serveVirtioPort } from "./transport/virtio.ts";

export interface QemuOptions {
  /** A Unix socket to serve in place of the virtio-serial port. */
  readonly listen?: string;
}

/** Answers the QEMU guest agent protocol until `signal` aborts. Trouble goes to the channel's status. */
export function runQemuChannel(context: QemuContext, { listen }: QemuOptions, signal: AbortSignal): Promise<void> {
  const dispatch = createDispatch(context, signal);
  return listen === undefined
    ? serveVirtioPort(context, dispatch, signal)
    : serveSocket(listen, context, dispatch, signal);
}
