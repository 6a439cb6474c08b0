import { familyOf } from "../../model/address.ts";
import type { MatchedIntent, MatchedLink } from "../../model/intent.ts";
import { withTalosNames } from "../../model/link-graph.ts";
import { renderYaml } from "../config/render-yaml.ts";
import { expressible } from "../network/expressible.ts";
import { completeRoutes } from "../network/route-metrics.ts";
import { OLDEST_TALOS } from "../talos-features.ts";
import { acceptedBondOptions } from "./bond-options.ts";
import { defined } from "./interface-entries.ts";

/** The first line of our value, with its format's version. The dashboard drops it when a user saves the screen. */
const MARK = "# talos-guest-agent META format 1\n";
const layer = "platform";

/** True for a value of any release of the agent: whatever its format, ours may be replaced or deleted. */
export function isOurMetaNetwork(value: string | undefined): boolean {
  return value?.startsWith("# talos-guest-agent META format ") ?? false;
}

/**
 * The value of META key 0x0a that brings up the metadata's network on a `metal` node with no config, or undefined
 * if Talos's default DHCP already does that. It has only what is needed to reach the node: no tables, no VRFs.
 */
export function metaNetwork(intent: MatchedIntent, sha256: (text: string) => string): string | undefined {
  const { network } = intent;
  if (network === undefined) return undefined;
  const named = withTalosNames(network.links, sha256);
  const links = completeRoutes(expressible({ links: named, rules: [] }, OLDEST_TALOS).links);
  if (links.every((link) => link.kind === "ethernet" && link.addresses.length === 0)) return undefined;
  const family = (address: string) => `inet${familyOf(address)}`;
  const value = {
    addresses: links.flatMap(({ name, addresses }) =>
      addresses.map((address) => ({
        address,
        linkName: name,
        family: family(address),
        scope: "global",
        flags: "permanent",
        layer,
      })),
    ),
    links: links.map((link) => linkSpec(link, links)),
    routes: links.flatMap(({ name, routes }) =>
      routes.map(({ to, via, from, metric, mtu }) =>
        defined({
          family: family(to),
          dst: to.endsWith("/0") ? undefined : to,
          src: from,
          gateway: via,
          outLinkName: name,
          table: "main",
          priority: metric,
          scope: via === undefined && !to.endsWith("/0") ? "link" : "global",
          type: "unicast",
          protocol: "static",
          mtu,
          layer,
        }),
      ),
    ),
    resolvers:
      network.nameservers.length > 0
        ? [defined({ dnsServers: network.nameservers, searchDomains: network.search, layer })]
        : [],
    operators: links.flatMap((link) =>
      (["dhcp4", "dhcp6"] as const)
        .filter((operator) => link[operator] !== undefined)
        .map((operator) => ({
          operator,
          linkName: link.name,
          requireUp: true,
          [operator]: { routeMetric: link[operator]?.routeMetric || 1024 },
          layer,
        })),
    ),
  };
  return MARK + renderYaml(defined(value));
}

function linkSpec(link: MatchedLink, links: readonly MatchedLink[]): unknown {
  const groups = links.filter((other) => other.kind === "bond" || other.kind === "bridge");
  const master = groups.find((group) => group.members.includes(link.name));
  return defined({
    name: link.name,
    up: true,
    mtu: link.mtu,
    ...(link.kind !== "ethernet" && { logical: true, kind: link.kind, type: "ether" }),
    ...(link.kind === "vlan" && { parentName: link.parent, vlan: { vlanID: link.vlanId, vlanProtocol: "802.1q" } }),
    ...(link.kind === "bond" && { bondMaster: acceptedBondOptions(link.options).options }),
    ...(link.kind === "bridge" && { bridgeMaster: { stp: { enabled: link.stp ?? false } } }),
    ...(master?.kind === "bond" && { masterName: master.name, slaveIndex: master.members.indexOf(link.name) }),
    ...(master?.kind === "bridge" && { bridgeSlave: { masterName: master.name } }),
    layer,
  });
}
