import type { ChannelName } from "../model/channel.ts";
import type { ChannelContext, Clock, Logger, Talos } from "../model/ports.ts";
import type { NodeView } from "../model/view.ts";
import type { Watched } from "../model/watched.ts";
import { Cell } from "../runtime/cell.ts";
import { BootMemory, type FactStore } from "./boot-memory.ts";
import { type ConfigureInputs, runConfigureLoop } from "./configure/configure-loop.ts";
import { type MetadataLoop, startMetadataLoop } from "./metadata/metadata-loop.ts";
import { observeNode } from "./observe-node.ts";
import { STARTING } from "./outcome.ts";
import { announceStatus } from "./report/announce-status.ts";
import { collectChannelReports } from "./report/channel-reports.ts";
import { startReportLoop } from "./report/report-loop.ts";

export interface AgentPorts extends Pick<MetadataLoop, "search" | "onArrival">, Pick<ConfigureInputs, "identity"> {
  readonly talos: Talos;
  readonly store: FactStore;
  readonly environment: readonly string[];
  readonly sha256: (text: string) => string;
  readonly clock: Clock;
  readonly log: Logger;
}

export interface Agent {
  readonly view: Watched<NodeView>;
  statusSetter(channel: ChannelName): ChannelContext["setStatus"];
}

/** Starts both flows. They share only cells, so a failure to configure never stops reporting. */
export function startAgent(ports: AgentPorts, signal: AbortSignal): Agent {
  const { talos, environment, clock, log } = ports;
  const memory = new BootMemory(ports.store, clock.now());
  const { channels, statusSetter } = collectChannelReports();
  const outcome = new Cell(STARTING);

  const node = observeNode(talos.snapshot, ports, memory, signal);
  // The report loop subscribes first, so the other loops never see a report that is older than their Snapshot.
  const view = startReportLoop({ node, outcome, channels, startedAt: memory.facts.startedAt, clock, log }, signal);
  announceStatus(view, log, signal);
  const metadata = startMetadataLoop({ ...ports, node, memory }, signal);
  void runConfigureLoop(
    { talos, memory, clock, log, environment, sha256: ports.sha256, refused: new Map(), signal },
    { node, metadata, report: () => view.current.report, identity: ports.identity },
    outcome,
  );
  return { view, statusSetter };
}
