import { after } from "../../model/back-off.ts";
import { keepIfSame, same } from "../../model/same.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import type { Inputs } from "../inputs.ts";
import { hasMainDocument } from "../ledger/ownership.ts";
import { isStableName } from "../machine.ts";
import type { Memory } from "../memory.ts";
import { AIMS } from "../roles.ts";
import { SETTLE_MS } from "./boot.ts";
import type { Facts } from "./facts.ts";
import { type Identity, identify, withModeInForce } from "./identity.ts";
import { ledgerOf, machineOf, recordSlotOf } from "./machine.ts";
import type { Sighting } from "./membership.ts";
import { withMembership } from "./membership.ts";
import { trustedPart, withPushed } from "./metadata.ts";
import { recall } from "./recall.ts";
import { givesUpAt, sightingOf, steadyAt, wasWholeAtJoin } from "./sighting.ts";
import { metadataInUse, sourcePolicyOf } from "./source-policy.ts";
import { leaseAwaitedUntil, phaseOf, settlingUntil, UNREACHABLE_MS, withheldUntil, withTimers } from "./timing.ts";

/** How long a clone keeps its parent's name while a source cannot be read. */
const UNREADABLE_PATIENCE_MS = 5 * 60_000;

/** Picks the one config and the one record that a decision goes by, and says which machine and phase this is. */
export function observe(inputs: Inputs, snapshot: Snapshot, seen: Memory, now: number): Facts {
  const chosen = chooseConfig(inputs, seen);
  const { config, hasConfig } = chosen;
  const machine = machineOf(snapshot, inputs);
  const slot = recordSlotOf(snapshot);
  const ledger = config && hasConfig ? ledgerOf(config) : undefined;
  const { found, boot } = recall({ stored: slot.record, ledger }, snapshot, machine, seen);

  const awaitsConfig = !hasConfig && seen.configOrigin === undefined;
  const settings = withModeInForce(chosen.settings, found, awaitsConfig);
  const aim = AIMS[settings.mode];
  const policy = sourcePolicyOf(inputs.node, boot);
  const trusted = trustedPart(metadataInUse(inputs.metadata, policy), policy.trust, found, machine);
  const offeredName = (inputs.pushed?.intent ?? trusted?.intent)?.hostname;
  const identified = identify(found, { machine, settings, hasConfig, origin: boot.configOrigin, offeredName });
  const parent = identified.parent ?? boot.parent;
  const { metadata, outranked } = withPushed(trusted, inputs, policy.kinds, identified.record, machine);

  const sighting = sightingOf({ ...chosen, inputs, snapshot, machine, aim, memory: boot, now }, identified.record);
  const retriedUntil = metadata?.unreadable && !metadata.intent ? boot.startedAt + UNREADABLE_PATIENCE_MS : undefined;
  const isSearching = metadata === undefined || now < (retriedUntil ?? 0);
  const ownName = metadata?.intent?.hostname;
  const hasParentsName = !aim.isDryRun && isStillItsParent({ ...identified, parent }, sighting, ownName, isSearching);
  // A member takes no new name, so such a clone becomes one only once its own is on record.
  const awaitsName = hasParentsName && (isSearching || identified.record.offeredName !== ownName);
  const record = awaitsName ? identified.record : withMembership(identified.record, sighting, hasParentsName);
  const identity = { ...identified, record, parent };

  const known = { inputs, snapshot, machine, config, hasConfig, settings, aim, identity, slot, now };
  const timed = withTimers({ ...known, memory: boot }, sighting);
  const phase = phaseOf({ ...known, memory: timed });
  const isRemembered = phase !== "loading" && phase !== "overruled";
  const memory: Memory = {
    ...timed,
    // Until META has loaded, the record is a ledger's, which may have been pasted from another machine.
    trust: (identified.parent && snapshot.meta) || policy.isLive ? "any" : boot.trust,
    isNewMember: boot.isNewMember || (record.member && !identified.record.member),
    hadLedger: boot.hadLedger || ledger !== undefined,
    ...(isRemembered && { record: keepIfSame(boot.record, record), parent, hasReadMeta: snapshot.meta !== undefined }),
  };
  const countsAt = withheldUntil({ ...known, memory }, metadata?.intent);
  const isWithheld = metadata !== undefined && now < (countsAt ?? 0);
  // A write must not give a name to a node that may just have joined without it. A repair gives back what it had.
  const joinSettlesAt = wasWholeAtJoin(boot) ? undefined : sighting.doubtfulUntil;
  const settlesAt = settlingUntil({ ...known, memory }, metadata) ?? joinSettlesAt;
  const leaseDueAt = leaseAwaitedUntil({ snapshot, memory }, record, memory.choiceSeen?.at);
  const misnamedAt = after(memory.misnamedSince, SETTLE_MS);
  return {
    ...known,
    memory,
    phase,
    metadata: isWithheld ? { ...metadata, intent: undefined, refusal: undefined, provenance: undefined } : metadata,
    isWithheld,
    isSearching,
    outranked,
    concurrentWrites: chosen.concurrentWrites,
    isSettling: now < (settlesAt ?? 0),
    awaitsLease: now < leaseDueAt,
    hasLostName: misnamedAt !== undefined && now >= misnamedAt,
    changesAt: [
      phase === "loading" ? after(memory.unreachableSince, UNREACHABLE_MS) : undefined,
      countsAt,
      retriedUntil,
      settlesAt,
      record.pins && leaseDueAt,
      givesUpAt({ snapshot, aim, memory }, record),
      misnamedAt,
      sighting.doubtfulUntil,
      record.member && steadyAt(memory),
      memory.holdsVip?.pending?.at,
    ],
  };
}

type ChosenConfig = Pick<Facts, "config" | "hasConfig" | "settings" | "concurrentWrites">;

/** A config that a write of ours replaced is the one to plan from, with its own settings. */
function chooseConfig({ node, concurrentWrites: reviewed }: Inputs, { configSeen }: Memory): ChosenConfig {
  const concurrentWrites = same(reviewed?.versions, configSeen?.versions) ? reviewed : undefined;
  const lost = concurrentWrites?.pending === undefined ? concurrentWrites?.lost : undefined;
  const config = lost?.config ?? (node.config?.ok ? node.config.value : undefined);
  const hasConfig = config !== undefined && hasMainDocument(config);
  return { config, hasConfig, settings: lost?.settings ?? node.settings, concurrentWrites };
}

/** A clone that runs the kubelet under its parent's name has yet to join as itself. */
function isStillItsParent(
  { parent, record }: Pick<Identity, "parent" | "record">,
  { shownName, configured }: Pick<Sighting, "shownName" | "configured">,
  ownName: string | undefined,
  isSearching: boolean,
): boolean {
  // The parent's config may have been pasted from a third machine, with that one's name.
  const written = parent?.wanted.hostname !== undefined && !record.member?.hostname ? configured?.name : undefined;
  const name = written ?? parent?.wanted.hostname ?? parent?.member?.hostname;
  // After our write, the new config and the new name reach us in either order.
  if (name === undefined || configured?.isUsers || ![shownName, configured?.name].includes(name)) return false;
  if (ownName !== undefined) return ownName !== name;
  // Talos derives a stable name from the disk, so a clone has it with or without our entry.
  return isSearching || (parent?.wanted.hostname !== undefined && !isStableName(name));
}
