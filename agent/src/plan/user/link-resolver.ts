import { matchesStars } from "../../model/glob.ts";
import { groupBy } from "../../model/group-by.ts";
import { macName, talosVlanName } from "../../model/link-graph.ts";
import { isPhysical, type LinkStatus, ownMac } from "../../model/snapshot.ts";
import { flagAt, textAt, type Value } from "../config/config-values.ts";
import type { Machine } from "../machine.ts";
import { type Aliases, aliasesOf } from "./link-aliases.ts";

/** Finds the links that the user's config means, as Talos would. */
export interface LinkResolver {
  /** The kernel name behind a name, an alias or an alternative name. A name that is none of these stands for itself. */
  byName(name: string): string;
  bySelector(selector: Value): string[];
  /** True if the machine has the link with this kernel name, or is to get it from us. */
  exists(name: string): boolean;
  vlanName(parent: string, id: string): string;
  readonly aliases: Aliases;
  /** The machine's NICs are not known, so any entry may select one. */
  readonly isGuessing: boolean;
}

/** `made` names the links that the metadata has, which need not be there yet. */
export function linkResolver(
  documents: readonly Value[],
  machine: Machine,
  made: readonly string[] = [],
): LinkResolver {
  const { links, areLinksGuessed = false } = machine;
  const aliases = aliasesOf(documents, machine);
  const meanings = new Map<string, string>();
  for (const link of links) {
    // The user's documents may use an alias that we gave.
    if (isPhysical(link)) meanings.set(macName(ownMac(link) ?? ""), link.name);
    for (const name of [...link.altNames, ...(link.alias ? [link.alias] : [])]) meanings.set(name, link.name);
  }
  for (const [name, alias] of aliases.ofNic) meanings.set(alias, name);
  for (const name of made) meanings.set(name, meanings.get(name) ?? name);
  for (const { name } of links) meanings.set(name, name);
  const byPermanentMac = groupBy(links, (link) => link.permanentMac);
  return {
    byName: (name) => meanings.get(name) ?? name,
    bySelector(selector) {
      // Each entry of ours selects by one MAC, so a search of all links for each would be quadratic.
      const mac = textAt(selector, "permanentAddr");
      const candidates = mac === "" || mac.includes("*") ? links : (byPermanentMac.get(mac) ?? []);
      return candidates.filter(selectedBy(selector)).map((link) => link.name);
    },
    exists: (name) => areLinksGuessed || name === "lo" || meanings.has(name),
    vlanName: (parent, id) => talosVlanName(parent, id, machine.sha256),
    aliases,
    isGuessing: areLinksGuessed,
  };
}

const SELECTOR_FIELDS = [
  ["hardwareAddr", "mac"],
  ["permanentAddr", "permanentMac"],
  ["pciID", "pciId"],
  ["driver", "driver"],
  ["busPath", "busPath"],
] as const;

function selectedBy(selector: Value): (link: LinkStatus) => boolean {
  const tests = SELECTOR_FIELDS.map(([key, field]) => ({ field, pattern: textAt(selector, key) })).filter(
    ({ pattern }) => pattern !== "",
  );
  const physical = flagAt(selector, "physical");
  // Case-sensitive, as in Talos: an upper-case MAC selects nothing there, so it gives the NIC nothing either.
  return (link) =>
    (physical === undefined ? tests.length > 0 : physical === isPhysical(link)) &&
    tests.every(({ field, pattern }) => matchesStars(pattern, link[field] ?? ""));
}
