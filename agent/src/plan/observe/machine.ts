import { familyOf, ipOf } from "../../model/address.ts";
import { staticAddresses, withTalosNames } from "../../model/link-graph.ts";
import { memoize } from "../../model/memoize.ts";
import { nodeAddresses } from "../../model/node-addresses.ts";
import type { Settings } from "../../model/settings.ts";
import type { Operator, Snapshot } from "../../model/snapshot.ts";
import { isPhysical, isPlatformLayer, kernelNames } from "../../model/snapshot.ts";
import type { Wanted } from "../../model/wanted.ts";
import type { MachineConfig } from "../config/config-text.ts";
import { documentOfKind, flagAt, listAt, MAIN, valueAt } from "../config/config-values.ts";
import type { Inputs } from "../inputs.ts";
import { type Ledger, ledgerIn } from "../ledger/ledger.ts";
import type { GivenByOthers, Lease, LeasedNames } from "../machine.ts";
import { isDefaultRoute, type LiveNetwork, type Machine } from "../machine.ts";
import type { Memory } from "../memory.ts";
import { type RecordSlot, readRecordSlot } from "../record/meta-record.ts";
import type { NodeRecord } from "../record/record.ts";
import { isOurMetaNetwork, namelessClients, readMetaNetwork } from "../render/meta-network.ts";

// From a Snapshot to what the planner reads. Most Snapshots differ only in pods' links and routes, which are left out
// here, so that the last plan can be used again.

/** The kinds of link that the agent may write or a user's config may name. */
const NODE_LINK_KINDS = new Set(["", "bond", "bridge", "vlan", "vrf"]);

const slotIn = memoize((meta: NonNullable<Snapshot["meta"]>, _: undefined) => readRecordSlot(meta));
const nodeLinksIn = memoize((links: Snapshot["links"], _: undefined) =>
  links.filter(({ kind }) => NODE_LINK_KINDS.has(kind)),
);

const namelessIn = memoize(({ network }: NonNullable<Snapshot["meta"]>, nics: Snapshot["links"]) =>
  namelessClients(network, nics),
);

function namelessOf({ meta, links, platform }: Snapshot): ReturnType<typeof namelessClients> | undefined {
  const isOurs = meta && platform === "metal" && (!meta.network || isOurMetaNetwork(meta.network));
  return isOurs ? namelessIn(meta, links.filter(isPhysical)) : undefined;
}

const nameIn = memoize(
  ({ network }: NonNullable<Snapshot["meta"]>, _: undefined) => readMetaNetwork(network, [])?.hostname,
);

/** The host name in our value of META's network key. Only `metal` reads it. */
export function nameInMeta({ meta, platform }: Snapshot): string | undefined {
  return meta && platform === "metal" ? nameIn(meta, undefined) : undefined;
}

function leasedNamesOf(snapshot: Snapshot): LeasedNames | undefined {
  const nameless = namelessOf(snapshot);
  return nameless && { given: snapshot.namesBelowConfig?.filter(({ link }) => link) ?? [], skipped: nameless.all };
}

/** Talos's default DHCP stays that, even where META has told it to skip the host name. */
function operatorsOf(snapshot: Snapshot): Operator[] {
  const ofDefault = namelessOf(snapshot)?.ofDefault ?? [];
  return snapshot.operators.map((operator) =>
    operator.layer === "platform" && ofDefault.includes(operator.link) ? { ...operator, layer: "default" } : operator,
  );
}

export function recordSlotOf(snapshot: Snapshot): RecordSlot {
  return snapshot.meta ? slotIn(snapshot.meta, undefined) : readRecordSlot(undefined);
}

/** Undefined if the config has no ledger, or a damaged one. */
export function ledgerOf(config: MachineConfig): Ledger | undefined {
  const ledger = ledgerIn(config, undefined);
  return ledger.ok ? ledger.value : undefined;
}

export function machineOf(snapshot: Snapshot, { identity, areLinksGuessed, sha256 }: Inputs): Machine {
  const operators = operatorsOf(snapshot);
  const isFromPlatform = ({ layer }: { readonly layer: string }) => isPlatformLayer(layer);
  const fromPlatform = [...snapshot.addressSpecs, ...operators].filter(isFromPlatform);
  const names = kernelNames(snapshot.platformLinks?.length ? snapshot.links : []);
  const listed = (snapshot.platformLinks ?? []).map((given) => names.get(given) ?? given);
  return {
    talosVersion: snapshot.talosVersion,
    links: nodeLinksIn(snapshot.links, undefined),
    areLinksGuessed,
    platformLinks: [...new Set([...fromPlatform.map(({ link }) => link), ...listed])],
    platformClients: operators.filter((operator) => operator.kind === "dhcp4" && isFromPlatform(operator)),
    leasedNames: leasedNamesOf(snapshot),
    uuid: identity.uuid ?? snapshot.systemUuid,
    hostname: [snapshot.hostname, snapshot.domain].filter(Boolean).join("."),
    sha256,
  };
}

/** The node's own addresses and default routes, and whether it holds a VIP. */
export function liveNetworkOf(
  snapshot: Snapshot,
  settings: Settings,
  memory: Memory,
): LiveNetwork & { readonly hasVip: boolean } {
  const { reported, vips } = addressesOf(snapshot, settings, memory.record);
  const addresses = reported.filter(({ origin }) => origin !== "vip");
  const defaultRoutes = snapshot.routes
    .filter((route) => isDefaultRoute(route) && addresses.some(({ link }) => link === route.link))
    .map(({ link, to, metric }) => ({ link, family: familyOf(to), metric }));
  return { addresses, defaultRoutes, hasVip: vips.length > 0 };
}

export function addressesOf(
  snapshot: Snapshot,
  settings: Settings,
  record?: NodeRecord,
): ReturnType<typeof nodeAddresses> {
  return nodeAddresses(snapshot, settings, { metadata: staticAddresses(record?.wanted.links ?? []), vips: [] });
}

export function leasesOf(snapshot: Snapshot): readonly Lease[] {
  return leasesIn(snapshot, undefined);
}

const leasesIn = memoize((snapshot: Snapshot, _: undefined): Lease[] => {
  const [operators, { addressSpecs }] = [operatorsOf(snapshot), snapshot];
  const clients = new Map(operators.filter(({ kind }) => kind === "dhcp4").map(({ link, layer }) => [link, layer]));
  return addressSpecs
    .filter(
      ({ link, layer, address, announced }) =>
        layer === "operator" && clients.has(link) && familyOf(address) === 4 && !announced,
    )
    .map(({ link, address }) => ({ link, ip: ipOf(address), isDefault: clients.get(link) === "default" }))
    .filter(({ ip }) => !operators.some(({ vip }) => vip === ip));
});

export function defaultLeases(snapshot: Snapshot): Lease[] {
  return leasesOf(snapshot).filter(({ isDefault }) => isDefault);
}

export function givenByOthers({ addressSpecs, nameservers }: Snapshot): GivenByOthers {
  return { addresses: addressSpecs.filter(({ layer }) => isPlatformLayer(layer)), nameservers };
}

const selectsOnlyNics = memoize(({ documents }: MachineConfig, _: undefined) =>
  listAt(documentOfKind(documents, MAIN), "machine", "network", "interfaces")
    .flatMap((entry) => [valueAt(entry, "deviceSelector") ?? [], listAt(entry, "bond", "deviceSelectors")].flat())
    .every((selector) => flagAt(selector, "physical")),
);
const vlanNamesIn = memoize((links: Wanted["links"], sha256: Machine["sha256"]) => {
  return new Set(withTalosNames(links, sha256).flatMap(({ kind, name }) => (kind === "vlan" ? name : [])));
});

/**
 * Leaves out the VLANs that we made, so that each new one does not cause another plan. They stay if a selector in the
 * config could match one.
 */
export function withoutOurVlans(machine: Machine, { links }: Wanted, config: MachineConfig | undefined): Machine {
  const ours = vlanNamesIn(links, machine.sha256);
  if (ours.size === 0 || (config && !selectsOnlyNics(config, undefined))) return machine;
  return { ...machine, links: machine.links.filter(({ kind, name }) => kind !== "vlan" || !ours.has(name)) };
}
