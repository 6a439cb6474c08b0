import { type Ip, ipOf } from "../model/address.ts";
import type { MatchedIntent } from "../model/intent.ts";
import { renameLinks, staticAddresses, withCurrentNames } from "../model/link-graph.ts";
import { accept, type Result } from "../model/result.ts";
import { same } from "../model/same.ts";
import type { Settings } from "../model/settings.ts";
import { type MachineConfig, writeConfig } from "./config/config-text.ts";
import { valueAt } from "./config/config-values.ts";
import { Draft, type Edit } from "./ledger/edits.ts";
import { isSameMachine, type Ledger, ledgerDocument, NOTHING_WANTED, type Wanted } from "./ledger/ledger.ts";
import { readOwnership } from "./ledger/ownership.ts";
import { type Machine, planLinks } from "./plan-links.ts";
import { configuredHostname, planHostname, planResolvers } from "./render/names.ts";
import { labelsPath, planNodeIp, planVipLabel } from "./render/node-settings.ts";
import { LEASE_RISK } from "./user/yield-to-user.ts";

export interface PlanInput {
  readonly config: MachineConfig;
  readonly machine: Machine;
  readonly settings: Settings;
  /** This boot's valid metadata. Without any, what the ledger records stays in force. */
  readonly intent?: MatchedIntent;
  /** `intent` may give a name, but its source has no network metadata and so neither replaces nor pins any. */
  readonly nameOnly?: boolean;
  /** The last ledger of this machine seen in this boot, for when the config has lost it. */
  readonly remembered?: Ledger;
  /** Talos took this boot's first config from outside STATE, or the machine was found to be a clone. */
  readonly isNew: boolean;
  /** The kubelet or etcd has run in this boot. */
  readonly hasJoined: boolean;
  /** The addresses that the node has now, best first, without VIPs. */
  readonly addresses: readonly Ip[];
  /** Undefined while that is not settled: the label then stays as it is. */
  readonly holdsVip?: boolean;
}

export interface Plan {
  /** Undefined if the config is as it should be. */
  readonly next?: MachineConfig;
  /** What the config records now, and what it records after the change. */
  readonly before?: Ledger;
  readonly after?: Ledger;
  /** The config has lost something that was applied earlier in this boot. */
  readonly isRepair: boolean;
  /** What this Talos cannot express. */
  readonly leftOut: readonly string[];
  readonly warnings: readonly string[];
}

/** Plans `user + (metadata - what the user sets)`. Planning the result again changes nothing. */
export function planConfig(input: PlanInput): Result<Plan> {
  const { config, machine, settings } = input;
  const intent = input.nameOnly ? undefined : input.intent;
  const ownership = readOwnership(config);
  if (!ownership.ok) return ownership;
  const { ledger, intact, user } = ownership.value;
  const inherited = ledger !== undefined && !isSameMachine(ledger.uuid, machine.uuid);
  const own = ledger === undefined || inherited ? input.remembered : ledger;
  const recorded = own?.wanted ?? NOTHING_WANTED;
  const wanted = intent?.network ?? { ...recorded, links: withCurrentNames(recorded.links, machine.links) };

  const draft = new Draft(user);
  const links = planLinks(draft, wanted, machine);
  const warnings = links.warnings.filter((warning) => !(settings.pinNodeIp && warning.endsWith(LEASE_RISK)));
  const hostname = configuredHostname(draft)
    ? undefined
    : chooseHostname(input, own, inherited ? ledger : undefined, warnings);
  if (hostname !== undefined) planHostname(draft, hostname);
  planResolvers(draft, wanted.nameservers, wanted.search);
  if (settings.pinNodeIp) {
    const given = staticAddresses(links.written);
    // A lease that has not arrived yet is no reason to drop the pin; a parent's or a withdrawn address must not be kept.
    const gone = new Set(staticAddresses([...(ledger?.wanted.links ?? []), ...recorded.links]));
    const pinned = pinnedAddresses(own);
    const live = input.addresses.toSorted((a, b) => Number(pinned.includes(b)) - Number(pinned.includes(a)));
    planNodeIp(draft, [...given, ...[...live, ...pinned].filter((ip) => !gone.has(ip))]);
  }
  if (settings.vipLabel && (input.holdsVip ?? hasLabel(own, draft, settings.vipLabel.key)))
    planVipLabel(draft, settings.vipLabel);

  const after: Ledger = {
    uuid: machine.uuid ?? own?.uuid,
    source: intent?.source.kind ?? (own ?? ledger)?.source,
    wanted: { hostname, ...links.inForce, nameservers: wanted.nameservers, search: wanted.search },
    edits: draft.edits,
  };
  const isRepair = ledger === undefined || inherited ? own !== undefined : !intact;
  const leftOut = [
    ...links.leftOut,
    ...(intent?.partial ? ["part of the metadata is left out: see the warnings"] : []),
  ];
  const plan = { before: ledger, isRepair, leftOut, warnings };
  if (ledger === undefined ? draft.edits.length === 0 : intact && !inherited && sameLedger(ledger, after)) {
    return accept({ ...plan, after: ledger, isRepair: false });
  }
  const next = writeConfig(config, [...draft.documents, ledgerDocument(after)]);
  return next.ok ? accept({ ...plan, after, next: next.value }) : next;
}

/** A renamed node joins Kubernetes as a new one, so by default only a node that has yet to join gets a new name. */
function chooseHostname(
  input: PlanInput,
  own: Ledger | undefined,
  parent: Ledger | undefined,
  warnings: string[],
): string | undefined {
  const { hostname: policy } = input.settings;
  const offered = input.intent?.hostname;
  const mayName =
    policy === "always" || (policy === "first-boot" && (input.isNew || parent !== undefined) && !input.hasJoined);
  if (mayName && offered !== undefined) return offered;
  const kept = own?.wanted.hostname ?? (input.hasJoined ? parent?.wanted.hostname : undefined);
  if (offered !== undefined && offered !== (kept ?? input.machine.hostname) && policy !== "never") {
    warnings.push(
      `the host name ${offered} is not applied: a node that may have joined is not renamed (see GUEST_AGENT_HOSTNAME)`,
    );
  }
  return kept;
}

function setValues(ledger: Ledger | undefined): Extract<Edit, { op: "set" }>[] {
  return ledger?.edits.filter((edit) => edit.op === "set") ?? [];
}

function pinnedAddresses(ledger: Ledger | undefined): Ip[] {
  return setValues(ledger)
    .flatMap((edit) => edit.value.validSubnets ?? edit.value.advertisedSubnets ?? [])
    .map((subnet) => ipOf(String(subnet)));
}

function hasLabel(ledger: Ledger | undefined, draft: Draft, key: string): boolean {
  return setValues(ledger).some((edit) => same(edit.path, labelsPath(draft)) && valueAt(edit.value, key) !== undefined);
}

/** Neither a NIC's new name nor a list that the user now shares with us is worth a write. */
function sameLedger(left: Ledger, right: Ledger): boolean {
  const stable = (wanted: Wanted) => ({
    ...wanted,
    links: renameLinks(wanted.links, (link) => (link.kind === "ethernet" && link.mac) || link.name),
  });
  const essence = (ledger: Ledger) => ({
    source: ledger.source,
    knowsMachine: ledger.uuid !== undefined,
    wanted: stable(ledger.wanted),
    edits: ledger.edits.filter((edit) => edit.op !== "create"),
  });
  return same(essence(left), essence(right));
}
