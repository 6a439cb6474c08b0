import type { Ip } from "../../model/address.ts";
import { familyOf, ipOf } from "../../model/address.ts";
import { addressOrigins } from "../../model/address-origin.ts";
import { staticAddresses, withLowerLinks } from "../../model/link-graph.ts";
import { linkOwners } from "../../model/link-owners.ts";
import { isUsable } from "../../model/node-addresses.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import { hasAddress } from "../../model/snapshot.ts";
import type { WantedLink } from "../../model/wanted.ts";
import type { NodePlan } from "../desired/types.ts";
import type { StepInput } from "../holders/step.ts";
import { describeItem, item, kindOfItem } from "../items.ts";
import { isDefaultRoute } from "../machine.ts";
import { lacksNodeIp } from "../network/node-ip.ts";
import type { Steps } from "../schedule.ts";

/** A difference between the plan and the kernel. */
export interface Missing {
  readonly what: string;
  /** Undefined if the kernel does not show why. */
  readonly why?: string;
  /** The kernel has it, and it should have gone. */
  readonly isLeftOver?: boolean;
  readonly isNodeIp?: boolean;
}

/** What the node should have by now and does not, and what it should no longer have. */
export function whatIsMissing(input: StepInput, { config, network, kernel }: Steps): Missing[] {
  const { plan, snapshot, phase, aim, hasConfig } = input;
  if (phase === "loading") return [];
  // Under report-only, only what an earlier mode has left whole in the config is expected.
  const change = config.configPlan?.ok ? config.configPlan.value : undefined;
  const isInForce = aim.isDryRun ? change?.next === undefined && Boolean(change?.after?.edits.length) : true;
  const isReleased = aim.wants === "essentials" && config.progress === "resting";
  const missing = isInForce && !isReleased ? missingFromKernel(plan, snapshot) : [];

  const nodeIps = (hasConfig && plan.record.member?.nodeIps) || [];
  const names = ({ what }: Missing, ip: Ip) => what.split(" ").some((word) => word.startsWith(`${ip}/`));
  const lostIps = nodeIps.filter((ip) => lacksNodeIp(ip, plan.pins, snapshot) || isOnEmptyGroup(ip, plan, snapshot));
  const why = (ip: Ip) => {
    if (!hasAddress(snapshot, ip)) return missing.length > 0 ? undefined : "no link has it";
    return isOnEmptyGroup(ip, plan, snapshot) ? "no NIC is under its link" : "the config does not pin it";
  };
  const leftOver = [...(network.leftOver ?? []), ...(kernel.leftOver ?? [])].filter((found) =>
    snapshot.addresses.some(({ address }) => item.address(address) === found),
  );
  return [
    ...missing.map((found) => (lostIps.some((ip) => names(found, ip)) ? { ...found, isNodeIp: true } : found)),
    ...lostIps
      .filter((ip) => !missing.some((found) => names(found, ip)))
      .map((ip) => ({ what: `its node IP ${ip}`, why: why(ip), isNodeIp: true })),
    ...leftOver.map((found) => ({ what: describeItem(found), isLeftOver: true })),
    ...(aim.ownsEntries ? [] : outdatedEntries(plan, snapshot)),
  ];
}

/** The address is on a bond or bridge that the metadata gives a NIC, and that has none now. */
function isOnEmptyGroup(ip: Ip, { planned }: NodePlan, { addresses, links }: Snapshot): boolean {
  const name = addresses.find(({ address }) => ipOf(address) === ip)?.link;
  const group = planned.stated.find((link) => link.name === name);
  const hasPorts = (group?.kind === "bond" || group?.kind === "bridge") && group.members.length > 0;
  return hasPorts && !linkOwners(links).has(group.name);
}

/** Under keep-config, entries of an earlier mode stay in the config when the metadata no longer has their addresses. */
function outdatedEntries({ ownership, record }: NodePlan, snapshot: Snapshot): Missing[] {
  if (ownership.ledger === undefined) return [];
  const wanted = new Set(staticAddresses(record.wanted.links));
  const why = "an entry of the agent's is still in the config, and keep-config does not write it: apply a whole config";
  return staticAddresses(ownership.ledger.wanted.links)
    .filter((ip) => !wanted.has(ip) && hasAddress(snapshot, ip))
    .map((ip) => ({ what: `the address ${ip}`, why, isLeftOver: true }));
}

/** Judges the plan by the kernel: an address in the config is not yet an address on a link. */
function missingFromKernel({ planned, machine }: NodePlan, snapshot: Snapshot): Missing[] {
  const owners = linkOwners(snapshot.links);
  const originOf = addressOrigins(snapshot, {
    metadata: planned.expected.map(({ address }) => ipOf(address)),
    vips: [],
  });
  // A VIP can leave at any moment, so it stands in for no address.
  const usable = snapshot.addresses.filter(
    (status) => isUsable(status) && owners.has(status.link) && !["vip", "foreign"].includes(originOf(status)),
  );
  const listed = new Map(snapshot.addresses.map((status) => [ipOf(status.address), status]));
  const nicsUnder = (name: string, links: readonly WantedLink[] = planned.stated) => {
    const names = withLowerLinks(links, [name]);
    return machine.links.filter((link) => link.kind === "" && names.has(link.name));
  };
  const hasAbsentNics = machine.links.some(({ index }) => index < 0);
  const absence = (name: string): string | undefined => {
    if (!hasAbsentNics) return undefined;
    // Do not count a NIC that the user has taken out of our bond.
    const ours = nicsUnder(name, planned.links);
    const nics = ours.length > 0 ? ours : nicsUnder(name);
    const isCutOff = nics.length > 0 && nics.every(({ index }) => index < 0);
    return isCutOff ? `no NIC has the MAC address ${nics.map(({ mac }) => mac).join(" or ")}` : undefined;
  };

  // Metadata may ask for a bridge without ports, and a VRF's own address is on no NIC.
  const needsNic = (name: string) =>
    nicsUnder(name).length > 0 && !planned.stated.some((link) => link.name === name && link.kind === "vrf");

  const addresses = planned.expected.flatMap(({ link, address }) => {
    const found = listed.get(ipOf(address));
    const isStranded = found?.link === link && !owners.has(link) && needsNic(link);
    const why =
      (found && doubtAbout(found.flags)) ?? absence(link) ?? (isStranded ? `no NIC is under ${link}` : undefined);
    return found === undefined || why !== undefined ? { what: `${address} on ${link}`, why } : [];
  });

  const leased = new Set(planned.links.filter(({ dhcp4, dhcp6 }) => dhcp4 ?? dhcp6).map(({ name }) => name));
  const leases = planned.stated.flatMap((link) => {
    if (!leased.has(link.name)) return [];
    const hasOne = usable.some(
      (status) => status.link === link.name && (!link.dhcp4 || familyOf(status.address) === 4),
    );
    // A pattern also selects NICs with no cable, and few networks have a DHCPv6 server.
    const isExpected = usable.length === 0 || (link.dhcp4 !== undefined && !("optional" in link && link.optional));
    return isExpected && !hasOne ? { what: `a DHCP lease on ${link.name}`, why: absence(link.name) } : [];
  });

  const yielded = planned.takeovers.flatMap(({ link, items, reason, leavesBare }) => {
    const lost = items.find((found) => ["address", "lease"].includes(kindOfItem(found)));
    if (lost === undefined) return [];
    if (leavesBare === undefined) {
      // The user's own entry may select a NIC that is gone.
      const why = usable.length === 0 ? absence(link) : undefined;
      return why === undefined ? [] : { what: describeItem(lost), why };
    }
    const above = leavesBare === "enslaved" ? linksAbove(nicsUnder(link), snapshot) : undefined;
    const isReplaced = usable.some((status) => above?.has(status.link) ?? true);
    return isReplaced
      ? []
      : { what: describeItem(lost), why: `the machine config ${reason}, and gives no address in its place` };
  });
  const others = [...addresses, ...leases, ...yielded];
  // A route goes with its address, and Talos may not let us watch the routes at all.
  return others.length > 0 || snapshot.routes.length === 0 ? others : missingRoutes(planned.links, snapshot);
}

function missingRoutes(links: readonly WantedLink[], { routes }: Snapshot): Missing[] {
  const inKernel = routes.filter(isDefaultRoute);
  return links.flatMap(({ name, routes: wanted }) =>
    wanted
      .filter((route) => isDefaultRoute(route) && !inKernel.some(({ to, via }) => to === route.to && via === route.via))
      .map(({ via }) => ({ what: `the default route ${via === undefined ? "" : `via ${via} `}on ${name}` })),
  );
}

function doubtAbout(flags: readonly string[]): string | undefined {
  if (flags.includes("dadfailed")) return "another host has that address";
  return flags.includes("tentative") ? "the kernel has yet to confirm it, which needs a carrier" : undefined;
}

/** The names of `nics` and of the bonds, bridges and VLANs that the kernel has on them. */
function linksAbove(nics: Snapshot["links"], { links }: Snapshot): Set<string> {
  const found = new Set(nics);
  for (const lower of found) {
    for (const upper of links)
      if (upper.index === lower.masterIndex || upper.parentIndex === lower.index) found.add(upper);
  }
  return new Set([...found].map(({ name }) => name));
}
