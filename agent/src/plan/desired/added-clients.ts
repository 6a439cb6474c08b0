import { linkKeys, staticAddresses, withCurrentNames, withTalosNames } from "../../model/link-graph.ts";
import type { Wanted } from "../../model/wanted.ts";
import type { PlannedLinks } from "../network/plan-links.ts";
import { userLinkOf } from "../user/left-alone.ts";
import type { PlanInput } from "./types.ts";

// Nobody knows a lease before it comes. Its address may outrank a member's node IP, and its host name the member's.

/** The keys of the links that have come to run DHCP on a member: ours, or Talos's default on a NIC that we give up. */
export function addedClients(
  network: Wanted,
  planned: PlannedLinks,
  { identity, machine, leases, aim }: PlanInput,
): string[] {
  const before = withCurrentNames(identity.record.wanted.links, machine.links);
  const wanted = new Set(network.links.map(({ name }) => name));
  const givenUp = before.filter(
    (link) => link.kind === "ethernet" && !wanted.has(link.name) && !userLinkOf(link, planned.configParts.user),
  );
  const { addedClients: earlier = [], kept, member, leftAlone } = identity.record;
  const keys = linkKeys([...before, ...planned.stated]);
  const keyOf = (name: string) => keys.get(name) ?? name;
  // A link that we left to the user has never run our DHCP client, so starting one there is an addition. The exception
  // is a node IP of the user's: it may be going away, and must not be pinned.
  const notTheirs = [...leases.map(({ ip }) => ip), ...staticAddresses(before)];
  const neverStarted = aim.ownsEntries && member?.nodeIps.some((ip) => notTheirs.includes(ip)) ? leftAlone : undefined;
  const running = new Set([
    ...withTalosNames(before, machine.sha256)
      .filter(({ name, dhcp4 }) => dhcp4 && !neverStarted?.includes(keyOf(name)))
      .map(({ name }) => name),
    ...leases.map(({ link }) => link),
  ]);
  const added = [...givenUp, ...planned.links.filter(({ dhcp4 }) => dhcp4)].filter(({ name }) => !running.has(name));
  // The lease that an adopted node keeps is no addition, even while it is away.
  const fresh = added.map(({ name }) => keyOf(name)).filter((key) => !kept?.leases.includes(key));
  const withNodeIp = leases.filter(({ ip }) => member?.nodeIps.includes(ip)).map(({ link }) => keyOf(link));
  return [...new Set([...earlier, ...fresh])].filter((key) => !withNodeIp.includes(key));
}

/** The names of the links on which the plan starts a DHCP client that does not run now. */
export function startingClients({ links, configParts }: PlannedLinks, { machine, leases }: PlanInput): string[] {
  const running = new Set([...leases, ...(machine.platformClients ?? [])].map(({ link }) => link));
  return links
    .filter((link) => link.dhcp4 && !running.has(link.name) && !userLinkOf(link, configParts.written)?.dhcp.has(4))
    .map(({ name }) => name);
}

/** The names of the planned links that have one of these keys, and a DHCP client. */
export function linksWithClients({ stated, links }: PlannedLinks, keys: readonly string[]): string[] {
  if (keys.length === 0) return [];
  const keyOf = linkKeys(stated);
  return links.filter(({ name, dhcp4 }) => dhcp4 && keys.includes(keyOf.get(name) ?? name)).map(({ name }) => name);
}

/** `wanted` without the DHCP clients of the links `names`. */
export function withoutClients(wanted: Wanted, names: readonly string[]): Wanted {
  if (names.length === 0) return wanted;
  const links = wanted.links.map((link) => (names.includes(link.name) ? { ...link, dhcp4: undefined } : link));
  return { ...wanted, links };
}
