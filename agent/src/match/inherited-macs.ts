import type { Mac } from "../model/address.ts";
import type { MatchedLink } from "../model/intent.ts";
import { lowerLinks } from "../model/link-graph.ts";

/**
 * The agent sets no MAC, but a bond takes its first member's. So the member whose MAC is `wanted` of the bond, or else of
 * a link above it, comes first. `warn` hears of each link that gets another MAC all the same.
 */
export function withInheritedMacs(
  links: readonly MatchedLink[],
  wanted: ReadonlyMap<string, Mac>,
  warn: (link: MatchedLink, reason: string) => void,
): MatchedLink[] {
  const byName = new Map(links.map((link) => [link.name, link]));
  const isNicWith = (name: string, mac: Mac | undefined) => {
    const link = byName.get(name);
    return link?.kind === "ethernet" && link.mac === mac;
  };
  const fromAbove = new Map(
    links
      .toReversed()
      .flatMap((link) =>
        wanted.has(link.name) ? lowerLinks(link).map((lower) => [lower, wanted.get(link.name)] as const) : [],
      ),
  );
  for (const link of links) {
    if (link.kind !== "bond") continue;
    const mac = wanted.get(link.name) ?? fromAbove.get(link.name);
    const members = link.members.toSorted((a, b) => Number(isNicWith(b, mac)) - Number(isNicWith(a, mac)));
    byName.set(link.name, { ...link, members });
  }

  const macs = new Map<string, Mac | undefined>();
  function macOf(name: string): Mac | undefined {
    const link = byName.get(name);
    if (link === undefined || link.kind === "ethernet") return link?.mac;
    if (!macs.has(name)) {
      const lower = lowerLinks(link).map(macOf);
      // A bridge takes the lowest of its ports' MACs.
      macs.set(name, (link.kind === "bridge" ? lower.sort() : lower)[0]);
    }
    return macs.get(name);
  }
  for (const link of links) {
    const mac = wanted.get(link.name);
    if (mac !== undefined && mac !== macOf(link.name))
      warn(
        link,
        `its macaddress ${mac} has no effect: the agent changes no MAC address, and it gets that of a NIC under it`,
      );
  }
  return [...byName.values()];
}
