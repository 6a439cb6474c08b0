import type { Wanted, WantedLink } from "../../model/wanted.ts";
import type { Machine } from "../machine.ts";
import { TALOS_METRIC } from "../machine.ts";
import type { PlannedLinks } from "../network/plan-links.ts";
import { leasesOn } from "../network/unlisted-nics.ts";
import { supports } from "../talos-features.ts";

// A host name from DHCP outranks the one in META, so a whole config would rename the node until its repair.
// Talos drops a lease for a moment whenever its client's settings change, so a client is changed only if it has to be.

/**
 * The links whose DHCP clients have to ignore the host name. Talos shows no name for a client that already ignores it,
 * so such a client stays on the list. A member's client that is only `starting` has no lease to drop.
 */
export function namelessLinks(
  names: { readonly wanted?: string; readonly ours?: string },
  { leasedNames }: Machine,
  { configParts }: PlannedLinks,
  starting: readonly string[],
): string[] {
  if (names.wanted === undefined || leasedNames === undefined) return [];
  const [ours] = names.ours?.split(".") ?? [];
  const rivals = leasedNames.given.flatMap(({ name, link }) => (ours && link && name !== ours ? link : []));
  const inConfig = [...configParts.written.links].flatMap(([name, { dhcp }]) =>
    [...dhcp.values()].some((client) => client.ignoresHostname) ? name : [],
  );
  return [...new Set([...rivals, ...leasedNames.skipped, ...inConfig, ...(ours ? starting : [])])];
}

export function withoutLeasedName(link: WantedLink, nameless: readonly string[]): WantedLink {
  if (!nameless.includes(link.name)) return link;
  const { dhcp4, dhcp6 } = link;
  return {
    ...link,
    dhcp4: dhcp4 && { ...dhcp4, useHostname: false },
    dhcp6: dhcp6 && { ...dhcp6, useHostname: false },
  };
}

/** `wanted` for META, which also has a client in place of Talos's default one on each of those links. */
export function withNamelessClients(
  wanted: Wanted,
  nameless: readonly string[],
  machine: Machine,
  { unlisted }: PlannedLinks,
): Wanted {
  if (nameless.length === 0) return wanted;
  const metricOf = (name: string) => (nameless.includes(name) ? TALOS_METRIC : undefined);
  const others = leasesOn(unlisted, metricOf, machine).map((link): WantedLink => ({ ...link, isLeftToTalos: true }));
  const sendsMac = supports(machine.talosVersion, "dhcpDocuments") ? [4 as const] : undefined;
  const links = [...wanted.links, ...others].map((link) =>
    withoutLeasedName(link.isLeftToTalos ? { ...link, sendsMac } : link, nameless),
  );
  return { ...wanted, links };
}
