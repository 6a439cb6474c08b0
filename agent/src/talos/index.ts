import { resolve } from "node:path";
import type { Clock, Logger, Talos } from "../model/ports.ts";
import { openTalos } from "./client.ts";
import { type AfterMessage, grpcTransport } from "./grpc.ts";

export interface TalosOptions {
  /** machined's Unix socket. It need not exist yet. */
  readonly socketPath: string;
  readonly clock: Clock;
  readonly log: Logger;
  readonly afterMessage?: AfterMessage;
}

/** Returns at once, and connects in the background until `signal` aborts. */
export function connectTalos({ socketPath, clock, log, afterMessage }: TalosOptions, signal: AbortSignal): Talos {
  return openTalos({ transport: grpcTransport(resolve(socketPath), afterMessage), clock, log }, signal);
}
