import type { Cidr, Ip } from "../../model/address.ts";
import { describeError } from "../../model/error.ts";
import type { Clock, Logger } from "../../model/ports.ts";
import { boundWarnings } from "../../model/quote.ts";
import type { GuestReport } from "../../model/report.ts";
import { keepIfSame } from "../../model/same.ts";
import type { ChannelName, ChannelStatus, Status } from "../../model/status.ts";
import type { NodeView } from "../../model/view.ts";
import type { Watched } from "../../model/watched.ts";
import { addressesOfTalos } from "../../report/address-origin.ts";
import { buildReport } from "../../report/build-report.ts";
import { Cell } from "../../runtime/cell.ts";
import type { NodeState } from "../observe-node.ts";
import { type ConfigureOutcome, soonest } from "../outcome.ts";

/** CAPMOX waits for `cloud-init status` to stop saying `running`, and the cluster's bootstrap waits for CAPMOX. */
const FIRST_PASS_MS = 60_000;
const RIVAL_SERVICES = { vmware: "ext-talos-vmtoolsd", qemu: "ext-qemu-guest-agent" } as const;
/** Talos restarts a service 5 s after it ends. The official agent must find its channel free each time. */
const RIVAL_LINGER_MS = 15_000;

export type ChannelReports = Readonly<
  Record<ChannelName, { readonly status: ChannelStatus; readonly warnings: readonly string[] }>
>;

export interface ReportLoop {
  readonly node: Watched<NodeState>;
  readonly outcome: Watched<ConfigureOutcome>;
  readonly channels: Watched<ChannelReports>;
  readonly startedAt: number;
  readonly clock: Clock;
  readonly log: Logger;
}

/** Keeps the channels' view of the node current. It runs within the event that changed an input, with no delay. */
export function startReportLoop(loop: ReportLoop, signal: AbortSignal): Watched<NodeView> {
  const { clock } = loop;
  let report: GuestReport | undefined;
  let reportInputs: readonly unknown[] = [];
  const vips = new Set<Ip>();
  let ofTalos: ReadonlySet<Cidr> | undefined;
  let hasSeenTalos = false;
  const rivalUntil = { vmware: Number.NEGATIVE_INFINITY, qemu: Number.NEGATIVE_INFINITY };
  let cancelTimer: (() => void) | undefined;

  const refreshReport = ({ snapshot, settings }: NodeState, metadata: ConfigureOutcome["addresses"]) => {
    // While Talos is away, or has yet to list links, the last report stands.
    if (snapshot === undefined || snapshot.links.length === 0) return;
    const inputs = [snapshot, settings, metadata.join()];
    if (inputs.every((input, index) => input === reportInputs[index])) return;
    reportInputs = inputs;
    for (const { vip } of snapshot.operators) if (vip !== undefined) vips.add(vip);
    ofTalos = addressesOfTalos(snapshot, ofTalos);
    try {
      report = keepIfSame(report, buildReport(snapshot, settings, { metadata, vips: [...vips], ofTalos }));
    } catch (error) {
      loop.log.error("the report could not be updated", { cause: describeError(error) });
    }
  };

  const hasRival = (channel: ChannelName, { snapshot }: NodeState): boolean => {
    if (snapshot?.services?.includes(RIVAL_SERVICES[channel])) rivalUntil[channel] = Number.POSITIVE_INFINITY;
    else if (snapshot) rivalUntil[channel] = Math.min(rivalUntil[channel], clock.now() + RIVAL_LINGER_MS);
    return clock.now() < rivalUntil[channel];
  };

  const compose = (previous: NodeView | undefined): NodeView => {
    const [node, outcome, channels] = [loop.node.current, loop.outcome.current, loop.channels.current];
    refreshReport(node, outcome.addresses);
    hasSeenTalos ||= node.snapshot !== undefined;
    const talos: ChannelStatus = { state: node.snapshot ? "connected" : hasSeenTalos ? "reconnecting" : "absent" };
    const status: Status = {
      state: outcome.state,
      cause: outcome.cause,
      source: outcome.source,
      addresses: report?.addresses.map(({ ip }) => ip) ?? [],
      vips: report?.vips ?? [],
      channels: { talos, vmware: channels.vmware.status, qemu: channels.qemu.status },
      warnings: boundWarnings([
        ...node.warnings,
        ...outcome.warnings,
        ...channels.vmware.warnings,
        ...channels.qemu.warnings,
      ]),
    };
    const firstPassEnd = outcome.settled ? 0 : loop.startedAt + FIRST_PASS_MS;
    const rivals = { vmware: hasRival("vmware", node), qemu: hasRival("qemu", node) };
    const now = clock.now();
    const next = soonest(
      ...[firstPassEnd, ...Object.values(rivalUntil)].filter((time) => time > now && Number.isFinite(time)),
    );
    cancelTimer?.();
    cancelTimer = next === undefined ? undefined : clock.after(Math.ceil(next - now), update);
    const hasAddress = report?.addresses.some(({ origin }) => origin !== "vip");
    return {
      report,
      status: keepIfSame(previous?.status ?? status, status),
      provisioning: now < firstPassEnd ? "running" : outcome.metadataRefused && !hasAddress ? "error" : "done",
      settings: node.settings,
      stage: node.snapshot?.stage ?? previous?.stage ?? "unknown",
      rivals: keepIfSame(previous?.rivals ?? rivals, rivals),
      redact: keepIfSame(previous?.redact ?? [], outcome.redact),
    };
  };

  const view = new Cell(compose(undefined));
  function update(): void {
    view.set(keepIfSame(view.current, compose(view.current)));
  }
  for (const input of [loop.node, loop.outcome, loop.channels]) input.subscribe(update, signal);
  signal.addEventListener("abort", () => cancelTimer?.(), { once: true });
  return view;
}
