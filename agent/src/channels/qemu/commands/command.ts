import type { NodeStorage } from "../../../host/storage/storage.ts";
import type { ChannelContext } from "../../../model/ports.ts";
import { Encoded, type Json } from "../wire/json.ts";
import type { Arguments } from "./arguments.ts";

export interface QemuContext extends ChannelContext {
  readonly storage: NodeStorage;
}

export interface Command {
  /** The names of its arguments. Any other is refused before it runs. */
  readonly accepts?: readonly string[];
  /** Success is not answered. */
  readonly silent?: boolean;
  /** The reply to a success starts with the byte 0xFF. */
  readonly delimited?: boolean;
  /** Throws a ProtocolError or an AgentError to fail. */
  run(given: Arguments): Json | Promise<Json>;
}

export type Commands = Readonly<Record<string, Command>>;

export const NOTHING = new Encoded("{}");

/** How long a query waits for Talos. Proxmox and KubeVirt give a command 5 s. */
export const TALOS_WAIT_MS = 3000;
