import { setMaxListeners } from "node:events";
import { join } from "node:path";
import { openChannels } from "../channels/index.ts";
import { systemClock as clock } from "../host/clock.ts";
import { readIdentity } from "../host/identity.ts";
import { sha256 } from "../host/sha256.ts";
import { openStorage } from "../host/storage/storage.ts";
import { createSearch } from "../loops/metadata/search.ts";
import { publishStatus } from "../loops/report/publish-status.ts";
import { type Agent, startAgent } from "../loops/start-agent.ts";
import type { KernelNetwork } from "../model/kernel-network.ts";
import type { Logger } from "../model/ports.ts";
import { downloadSettingsOf } from "../plan/config/download-settings.ts";
import { decodeValue } from "../sources/decode.ts";
import { openSources } from "../sources/index.ts";
import { connectTalos } from "../talos/index.ts";
import { factStore } from "./run-files.ts";
import { keepStatusFiles } from "./status-files.ts";
import { VERSION } from "./version.ts";

const MACHINED_SOCKET = "system/run/machined/machine.sock";

export interface ServiceOptions {
  readonly root: string;
  readonly qgaListen?: string;
  readonly environment: Readonly<Record<string, string | undefined>>;
  readonly kernel: KernelNetwork;
  readonly log: Logger;
  /** Gets the size of each message from Talos, once that has been dealt with. */
  readonly afterMessage?: (bytes: number) => void;
}

export interface Service {
  readonly view: Agent["view"];
  /** Tells the hypervisor and the status file that the agent stops. Call it before the signal aborts. */
  announceStop(): void;
  /** Settles once the signal has aborted, and the channels and the last search have ended. */
  readonly ended: Promise<unknown>;
}

/** Builds the adapters for the node under `root`, and runs the agent on them until `signal` aborts. */
export function startService(options: ServiceOptions, signal: AbortSignal): Service {
  const { root, qgaListen, environment, kernel, log, afterMessage } = options;
  setMaxListeners(0, signal);
  const talos = connectTalos({ socketPath: join(root, MACHINED_SOCKET), clock, log, afterMessage }, signal);
  const channels = openChannels({ root, clock, log, qgaListen });
  const nameservers = () => talos.snapshot.current?.nameservers ?? [];
  const downloadSettings = () => {
    const config = talos.snapshot.current?.config.active;
    return config && downloadSettingsOf(config, undefined);
  };
  const sources = openSources({ root, channels: channels.inputs, nameservers, downloadSettings });
  const agent = startAgent(
    {
      talos,
      kernel,
      search: createSearch(sources, decodeValue),
      onArrival: sources.onArrival,
      onPush: sources.onPush,
      store: factStore(root, log),
      identity: readIdentity(root),
      environment: Object.entries(environment).map(([name, value]) => `${name}=${value}`),
      sha256,
      clock,
      log,
    },
    signal,
  );
  const timestamp = () => new Date().toISOString();
  // The heartbeat's timer also keeps Node running, which signal handlers alone do not.
  const published = publishStatus(agent.view, { version: VERSION, clock, timestamp }, signal);
  const { view } = published;
  const storage = openStorage({ root, node: talos, view, clock, log }, signal);
  const context = { root, agentVersion: VERSION, view, node: talos, storage, clock, log };
  const channelsEnded = channels.run(context, agent.statusSetter, signal);
  keepStatusFiles({ root, view, counts: agent.counts, log }, signal);
  return {
    view: agent.view,
    announceStop: published.stop,
    ended: Promise.allSettled([channelsEnded, storage.closed, agent.stopped]),
  };
}
