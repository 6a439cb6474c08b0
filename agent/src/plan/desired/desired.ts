import type { Cidr, Ip } from "../../model/address.ts";
import { withCurrentNames, withTalosNames } from "../../model/link-graph.ts";
import { memoize } from "../../model/memoize.ts";
import { type Notice, notice } from "../../model/notices.ts";
import type { Result } from "../../model/result.ts";
import { accept } from "../../model/result.ts";
import type { Settings } from "../../model/settings.ts";
import { NOTHING_WANTED, networkOnly, statedNetwork } from "../../model/wanted.ts";
import type { MachineConfig } from "../config/config-text.ts";
import { Draft } from "../ledger/draft.ts";
import { ourElements } from "../ledger/lists.ts";
import { allUsers, hasMainDocument, readOwnership } from "../ledger/ownership.ts";
import { NO_LIVE_NETWORK } from "../machine.ts";
import type { PlannedLinks } from "../network/plan-links.ts";
import type { Facts } from "../observe/facts.ts";
import { givenByOthers, leasesOf, ledgerOf, liveNetworkOf, nameInMeta, withoutOurVlans } from "../observe/machine.ts";
import { reasonsFrom } from "../reasons.ts";
import { isOfAnotherMachine } from "../record/clone.ts";
import { knownNics, matchKnownNics, withAbsentNics } from "../record/known-nics.ts";
import type { NodeRecord } from "../record/record.ts";
import { configuredHostname, configuredNameservers, hasSearchDomains } from "../render/names.ts";
import { startingClients, withoutClients } from "./added-clients.ts";
import { besideKept, keptFromAdoption } from "./adoption.ts";
import { essentialsOf, isHandedOver } from "./essentials.ts";
import { wantedName } from "./hostname.ts";
import { namelessLinks, withNamelessClients } from "./leased-names.ts";
import { nextRecord } from "./next-record.ts";
import { planAroundNodeIp } from "./node-ip.ts";
import { withoutAddresses } from "./outranking.ts";
import { releasesOf } from "./rollback.ts";
import type { NodePlan, PlanInput } from "./types.ts";
import { refusalForUsersItems } from "./users-items.ts";

const NO_CONFIG = { documents: undefined };
const planFor = memoize((config: MachineConfig | typeof NO_CONFIG, input: Omit<PlanInput, "config">) =>
  planNode({ ...input, config: config.documents && config }),
);

const ownershipOf = memoize((config: MachineConfig, given: { hasForeignLedger: boolean; addresses: readonly Cidr[] }) =>
  readOwnership(config, given.hasForeignLedger, new Set(given.addresses)),
);

/** The plan for these facts. Most events change none of its inputs, so the previous plan is reused. */
export function desiredFor(facts: Facts, config: MachineConfig | undefined = facts.config): Result<NodePlan> {
  const { snapshot, machine, settings, aim, identity, metadata, outranked, hasLostName, memory } = facts;
  const readsKernel = settings.pinNodeIp || identity.record.pins !== undefined;
  return planFor(config ?? NO_CONFIG, {
    machine: withoutOurVlans(machine, identity.record.wanted, config),
    settings,
    aim,
    identity,
    intent: metadata?.intent,
    provenance: metadata?.provenance,
    outranked,
    isSearching: facts.isSearching,
    isFirstConfig: !facts.hasConfig || memory.configOrigin === "outside",
    hasJoined: memory.hasJoined ?? false,
    hasLostName,
    nameInMeta:
      identity.record.member && identity.record.wanted.hostname === undefined ? nameInMeta(snapshot) : undefined,
    leases: leasesOf(snapshot),
    awaitsLease: identity.record.pins && facts.awaitsLease,
    beforeAdoption: identity.record.member?.isAdopted && metadata?.intent ? givenByOthers(snapshot) : undefined,
    live: readsKernel ? liveNetworkOf(snapshot, settings, memory) : NO_LIVE_NETWORK,
  });
}

/** Plans `metadata - what the user sets`, or the same from the record. Planning from the result changes nothing. */
export function planNode(input: PlanInput): Result<NodePlan> {
  const { config, settings, aim, identity } = input;
  const { record, parent } = identity;
  const hasConfig = config !== undefined && hasMainDocument(config);
  const followsMetadata = aim.wants === "metadata";
  const nics = knownNics(record.nics, input.machine.links);
  const known = { ...input.machine, links: withAbsentNics(input.machine.links, nics) };
  const matched = input.intent && followsMetadata ? matchKnownNics(input.intent, input.machine, nics) : undefined;
  const onRecord = { ...networkOnly(record.wanted), links: withCurrentNames(record.wanted.links, known.links) };
  const offered = matched?.ok ? statedNetwork(matched.value, onRecord) : undefined;

  // The config, taken apart into the user's part and ours.
  const addresses = (offered ?? onRecord).links.flatMap((link) => link.addresses);
  const found = hasConfig ? ledgerOf(config) : undefined;
  const hasForeignLedger =
    found !== undefined && isOfAnotherMachine(found, input.machine, input.intent?.hostname ?? record.offeredName);
  const read = hasConfig ? ownershipOf(config, { hasForeignLedger, addresses }) : accept(allUsers(config));
  if (!read.ok) return read;
  const { ledger } = read.value;
  // Under keep-config our old entries count as the user's. Entries that came with another machine's ledger are ignored.
  const unowned = { ...allUsers(config), ledger, ...(hasForeignLedger && { user: read.value.user }) };
  const ownership = aim.ownsEntries ? read.value : unowned;
  const user = new Draft(ownership.user);
  const { talos, oldestTalos } = releasesOf(input, read.value, hasConfig);
  const machine = { ...known, oldestTalos };

  // The network: the metadata's, or else the one on record.
  const conflict =
    offered && record.member && refusalForUsersItems(onRecord, offered, ownership.user, { ...input, machine });
  const intent = matched?.ok && !conflict ? matched.value : undefined;
  const given = conflict ? undefined : offered;
  const stated = given ?? onRecord;
  const warnings: Notice[] = [];
  const kept = keptFromAdoption(given, input);
  const { whole, leftOut: besideAdopted } = besideKept(stated, kept, warnings);
  const network = followsMetadata ? whole : essentialsOf(whole, { ...input, machine }, ownership);
  const { planned, ...nodeIp } = planAroundNodeIp(network, { ...input, machine }, ownership, hasConfig);
  warnings.push(...planned.warnings, ...leaseWarnings(planned, nodeIp.pins, settings, kept));

  // The name.
  // A mere name, such as Proxmox's own drive gives, does not replace one that came with a new machine's network.
  const isMereName = intent?.network === undefined && !record.member && record.source !== undefined;
  const offeredName = (isMereName ? record.offeredName : undefined) ?? intent?.hostname ?? record.offeredName;
  const starting = record.member && hasConfig ? startingClients(planned, input) : [];
  const hostname = wantedName({
    policy: settings.hostname,
    record,
    offered: followsMetadata ? offeredName : undefined,
    written: ledger?.wanted.hostname,
    held: [parent?.wanted.hostname, input.nameInMeta],
    shown: machine.hostname || undefined,
    risk: input.hasLostName ? "lost" : starting.length > 0 ? "lease" : nodeIp.losesAddress ? "address" : undefined,
  });
  // A clone sheds the name that came with its disk only together with taking its own, or once the search has ended.
  const parentsName = input.isSearching && !record.member ? parent?.wanted.hostname : undefined;
  const inherited = parentsName && (configuredHostname(new Draft(config?.documents ?? [])) || parentsName);
  const name = followsMetadata || record.member ? (hostname ?? inherited) : undefined;
  const isRefusedName = intent?.hostname !== undefined && offeredName !== (name ?? machine.hostname);
  if (isRefusedName && hasConfig && settings.hostname !== "never" && !configuredHostname(user)) {
    warnings.push(
      notice(
        "name-not-applied",
        `the host name ${intent.hostname} is not applied: a node that may have joined is not renamed (see GUEST_AGENT_HOSTNAME)`,
      ),
    );
  }

  // A release hands the resolvers over together with the links.
  const resolvers = !followsMetadata && isHandedOver(ownership, planned) ? NOTHING_WANTED : network;
  const ours = {
    hostname: configuredHostname(user) || ownership.hasDeletedName ? undefined : name,
    links: planned.links,
    rules: planned.rules,
    nameservers: ourElements(
      resolvers.nameservers,
      ownership.lists.nameservers,
      configuredNameservers(user).length > 0,
    ),
    search: ourElements(resolvers.search, ownership.lists.search, hasSearchDomains(user)),
  };
  const nameless = namelessLinks({ wanted: name, ours: ours.hostname }, machine, planned, starting);
  const unpinned = withoutClients(withoutAddresses(ours, nodeIp.outranking), nodeIp.riskyLinks);
  const next = nextRecord(input, {
    ...nodeIp,
    intent,
    planned,
    hasConfig,
    nics,
    wanted: { hostname, ...stated },
    offeredName,
    kept,
    talos,
    hasDeletions: ownership.takenOver.some(({ op }) => op === "set"),
  });
  const leftOut = [
    ...planned.leftOut,
    ...nodeIp.leftOut,
    ...besideAdopted,
    ...(intent?.partial ? ["part of the metadata is left out: see the warnings"] : []),
  ];
  const wanted = { ...whole, hostname: name, links: withTalosNames(whole.links, machine.sha256) };
  return accept({
    config: hasConfig ? config : undefined,
    machine,
    ownership,
    intent,
    mismatch: matched?.ok === false ? matched.refusal : conflict,
    record: next,
    hasForeignLedger,
    planned,
    ours,
    unpinned: withNamelessClients(unpinned, nameless, machine, planned),
    nameless,
    pins: nodeIp.pins,
    leftOut,
    reasonFor: reasonsFrom({ input, ownership, planned, wanted, hasForeignLedger, pinReasons: nodeIp.pinReasons }),
    warnings,
  });
}

function leaseWarnings(
  planned: PlannedLinks,
  pins: readonly Ip[],
  settings: Settings,
  kept: NodeRecord["kept"],
): Notice[] {
  return (settings.pinNodeIp || pins.length > 0 || kept ? [] : planned.leasedToo).map((name) =>
    notice(
      "lease-beside-static",
      `${name} has DHCP from the machine config beside its static address from metadata: the kubelet and etcd may pick the lease; set dhcp: false, or see GUEST_AGENT_PIN_NODE_IP`,
    ),
  );
}
