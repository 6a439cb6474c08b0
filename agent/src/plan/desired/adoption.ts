import type { Ip, Mac } from "../../model/address.ts";
import { familyOf } from "../../model/address.ts";
import type { Route } from "../../model/intent.ts";
import { memberLinks, stackedWith, staticAddresses } from "../../model/link-graph.ts";
import type { Notice } from "../../model/notices.ts";
import { notice } from "../../model/notices.ts";
import { isPhysical, ownMac } from "../../model/snapshot.ts";
import type { Wanted, WantedLink } from "../../model/wanted.ts";
import { isSameNetwork } from "../../model/wanted.ts";
import { Draft } from "../ledger/draft.ts";
import { isDefaultRoute } from "../machine.ts";
import type { NodeRecord } from "../record/record.ts";
import { configuredNameservers } from "../render/names.ts";
import type { PlanInput } from "./types.ts";

// Metadata that an adopted node sees for the first time may be stale, so it only adds to what is in force.

/** Above the metrics that Talos gives, so that the metadata's gateway ranks behind the one in use. */
const BEHIND_OTHERS = 2048;
/** What Talos uses when nothing gives it a name server. */
const DEFAULT_NAMESERVERS = ["1.1.1.1", "8.8.8.8"];

/** What an adopted node had and its first metadata lacks. It stays until the metadata states another network. */
export function keptFromAdoption(stated: Wanted | undefined, input: PlanInput): NodeRecord["kept"] {
  const { identity, machine, leases, beforeAdoption, config } = input;
  const { record } = identity;
  if (stated === undefined) return record.kept;
  if (!record.member?.isAdopted) return record.member && isSameNetwork(stated, record.wanted) ? record.kept : undefined;
  const macsOf = (names: readonly string[]) =>
    machine.links.flatMap((link) => (isPhysical(link) && names.includes(link.name) ? (ownMac(link) ?? []) : []));
  const ours = stated.links.flatMap(({ addresses }) => addresses);
  const others = beforeAdoption?.addresses.filter(({ address }) => !ours.includes(address)) ?? [];
  // While the config gives name servers, those in force are its own.
  const isConfigured = configuredNameservers(new Draft(config?.documents ?? [])).length > 0;
  const isOther = (ip: Ip) => !isConfigured && !stated.nameservers.includes(ip) && !DEFAULT_NAMESERVERS.includes(ip);
  const kept = {
    leases: macsOf(leases.map(({ link }) => link)),
    nics: macsOf([...leases, ...others].map(({ link }) => link)),
    nameservers: beforeAdoption?.nameservers.some(isOther) ?? false,
  };
  return kept.nics.length > 0 || kept.nameservers ? kept : undefined;
}

/** `wanted`, without what would end those addresses or take the place of their routes and name servers. */
export function besideKept(
  wanted: Wanted,
  kept: NodeRecord["kept"],
  warnings: Notice[],
): { readonly whole: Wanted; readonly leftOut: readonly string[] } {
  if (kept === undefined) return { whole: wanted, leftOut: [] };
  const isOn = (macs: readonly Mac[], link: WantedLink) => link.kind === "ethernet" && macs.includes(link.mac);
  const inUse = wanted.links.filter((link) => isOn(kept.nics, link) && !link.dhcp4);
  const members = new Set(memberLinks(wanted.links));
  const enslaved = inUse.map(({ name }) => name).filter((name) => members.has(name));
  const stack = stackedWith(wanted.links, enslaved);
  const leftOut: string[] = [];
  for (const link of inUse) {
    const keeps = `${link.name} keeps the ${isOn(kept.leases, link) ? "lease" : "address"} that the node had before the agent came`;
    if (stack.has(link.name))
      leftOut.push(`${keeps}, so the metadata's bond or bridge is left out; new metadata ends that`);
    else warnings.push(notice("lease-kept", `${keeps}, and the metadata only adds to it; new metadata ends that`));
  }
  const demoted = (route: Route): Route =>
    inUse.length > 0 && isDefaultRoute(route) && familyOf(route.to) === 4
      ? { ...route, metric: BEHIND_OTHERS + (route.metric ?? 0) }
      : route;
  const links = wanted.links
    .filter(({ name }) => !stack.has(name))
    .map((link) => ({
      ...link,
      routes: link.routes.map(demoted),
      ...(isOn(kept.leases, link) && { dhcp4: link.dhcp4 ?? {} }),
    }));
  return { whole: { ...wanted, links, ...(kept.nameservers && { nameservers: [], search: [] }) }, leftOut };
}

/** The addresses that an adopted node got from us as it seemed to have no network, while its config was slow to load. */
export function givenAhead({ member, isProvisional, wanted }: NodeRecord): Ip[] {
  return member?.isAdopted && isProvisional ? staticAddresses(wanted.links) : [];
}
