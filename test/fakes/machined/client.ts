import type { Logger } from "../../../agent/src/model/ports.ts";
import { openTalos } from "../../../agent/src/talos/client.ts";
import { VirtualClock } from "../virtual-clock.ts";
import { serveInProcess } from "./in-process.ts";
import { FakeNode } from "./node.ts";
import type { NodeOptions } from "./options.ts";

/** A logger that adds `level message fields` to `lines`. */
export function loggerInto(lines: string[]): Logger {
  const at = (level: string) => (message: string, fields?: object) => {
    lines.push(`${level} ${message}${fields ? ` ${JSON.stringify(fields)}` : ""}`);
  };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

/** The real client on a stand-in, in virtual time. It has had its first Snapshot, if it is to get one. */
export async function connectedClient(test: { readonly signal: AbortSignal }, options: NodeOptions = {}) {
  const clock = new VirtualClock();
  const node = new FakeNode(options, clock);
  const machined = serveInProcess(node, clock, () => 1);
  const lines: string[] = [];
  const talos = openTalos({ transport: machined.transport, clock, log: loggerInto(lines) }, test.signal);
  await clock.advance(100);
  return { ...machined, clock, node, talos, lines };
}
