import { staticAddresses } from "../../model/link-graph.ts";
import type { GuestReport } from "../../model/report.ts";
import { describeRefusal } from "../../model/result.ts";
import { keepIfSame } from "../../model/same.ts";
import { isPhysical, type Snapshot } from "../../model/snapshot.ts";
import type { Watched } from "../../model/watched.ts";
import { RECOVERY_WARNING } from "../../plan/config/recover-config.ts";
import { hasMainDocument } from "../../plan/ledger/ownership.ts";
import type { Machine } from "../../plan/plan-links.ts";
import type { Cell } from "../../runtime/cell.ts";
import { runWakeLoop } from "../../runtime/wake-loop.ts";
import { answersFor, type MetadataState, sourcesOf } from "../metadata/metadata-loop.ts";
import type { NodeState } from "../observe-node.ts";
import { type ConfigureOutcome, soonest, type Verdict } from "../outcome.ts";
import type { ConfigureContext, Situation } from "./configure-context.ts";
import { nodeConfigurer } from "./configure-node.ts";
import { configureUnconfigured, dropMetaNetwork } from "./configure-unconfigured.ts";
import { metadataInUse } from "./metadata-in-use.ts";
import { SteadyFlag } from "./write-pace.ts";

/** A source that is slow, such as a seed on a network that is down, must not hold up a repair or a clone for longer. */
const SOURCE_PATIENCE_MS = 2000;
/** The kinds of link that the agent may write or a user's config may name. Pods' links come and go all the time. */
const NODE_LINK_KINDS = new Set(["", "bond", "bridge", "vlan", "vrf"]);

export interface ConfigureInputs {
  readonly node: Watched<NodeState>;
  readonly metadata: Watched<MetadataState>;
  readonly report: () => GuestReport | undefined;
  readonly identity: { readonly uuid?: string; readonly isVm: boolean };
}

export function runConfigureLoop(
  context: ConfigureContext,
  inputs: ConfigureInputs,
  outcome: Cell<ConfigureOutcome>,
): Promise<void> {
  const { memory, clock, log } = context;
  const configureNode = nodeConfigurer(context);
  const vip = new SteadyFlag();
  const publish = (change: Partial<ConfigureOutcome>) =>
    outcome.set(keepIfSame(outcome.current, { ...outcome.current, ...change }));

  const step = async (node: NodeState, situation: Situation, patienceMs: number): Promise<Verdict | undefined> => {
    if (!situation.snapshot.links.some(isPhysical)) return { state: "waiting", cause: "for a NIC", unsettled: true };
    if (node.config?.ok === false) return { state: "refused", cause: describeRefusal(node.config.refusal) };
    if (patienceMs > 0)
      return { state: "waiting", cause: "for the metadata sources", unsettled: true, retryMs: patienceMs };
    if (node.config === undefined || !hasMainDocument(node.config.value)) {
      return configureUnconfigured(context, situation, inputs.metadata.current.userData);
    }
    const verdict = await configureNode(situation, node.config.value);
    // Only once the config holds the address, or is known not to want it.
    const isDecided = situation.intent !== undefined || node.ledger !== undefined || node.settings.mode === "release";
    const isResting = verdict !== undefined && verdict.state !== "waiting" && verdict.state !== "refused";
    if (isResting && isDecided && node.settings.mode !== "report-only") await dropMetaNetwork(context, situation);
    return verdict;
  };

  const pass = async (): Promise<number | undefined> => {
    const node = inputs.node.current;
    const { snapshot, settings } = node;
    if (snapshot === undefined) return undefined;
    const ageMs = clock.now() - memory.facts.startedAt;
    const { look: last } = inputs.metadata.current;
    const answers = last !== undefined && answersFor(last, sourcesOf(node, memory));
    // Once pods may run, a look that the ledger or the settings rule out is not made again in this boot.
    const look = answers
      ? last
      : last && !last.provisional && memory.facts.hasJoined
        ? { kinds: [], provisional: false }
        : undefined;
    const { intent, trouble, warnings } = metadataInUse(look, snapshot, inputs.identity.isVm, ageMs);
    const machine = machineOf(snapshot, inputs.identity.uuid, context.sha256);
    const own = memory.facts.ledger;
    publish({ addresses: staticAddresses((intent?.network ?? own?.wanted)?.links ?? []) });

    const report = inputs.report();
    const vipMs = settings.vipLabel && report ? vip.observe(report.vips.length > 0, clock.now()) : undefined;
    const addresses = report?.addresses.filter(({ origin }) => origin !== "vip").map(({ ip }) => ip) ?? [];
    const situation = { snapshot, settings, machine, intent, nameOnly: look?.nameOnly, addresses, holdsVip: vip.value };
    const verdict = await step(node, situation, look === undefined ? SOURCE_PATIENCE_MS - ageMs : 0);
    // The watch is about to show a write, ours or another's. The timer is for when it does not.
    if (verdict === undefined) return 1000;

    const shown = trouble && verdict.state !== "refused" && settings.mode !== "release" ? trouble : verdict;
    publish({
      state: shown.state,
      cause: shown.cause,
      source: look?.intent?.source.origin ?? look?.refusal?.source ?? null,
      warnings: [...(memory.facts.recovered ? [RECOVERY_WARNING] : []), ...warnings, ...(verdict.warnings ?? [])],
      settled: outcome.current.settled || !shown.unsettled,
      metadataRefused: trouble?.state === "refused",
      redact: look?.intent?.redact ?? [],
    });
    return soonest(verdict.retryMs, trouble?.retryMs, vipMs);
  };

  const onFailure = (cause: string) => publish({ state: "waiting", cause });
  return runWakeLoop(
    { name: "configure", clock, log, inputs: [inputs.node, inputs.metadata], pass, onFailure },
    context.signal,
  );
}

function machineOf(snapshot: Snapshot, uuid: string | undefined, sha256: Machine["sha256"]): Machine {
  const fromPlatform = [...snapshot.addressSpecs, ...snapshot.operators].filter(
    ({ layer }) => layer === "platform" || layer === "cmdline",
  );
  return {
    talosVersion: snapshot.talosVersion,
    links: snapshot.links.filter((link) => NODE_LINK_KINDS.has(link.kind)),
    platformLinks: [...new Set(fromPlatform.map(({ link }) => link))],
    uuid: uuid ?? snapshot.systemUuid,
    hostname: [snapshot.hostname, snapshot.domain].filter(Boolean).join("."),
    sha256,
  };
}
