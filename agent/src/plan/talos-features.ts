import { documentsOfKind, type Value } from "./config/config-values.ts";

/** What a Talos release can express beyond `machine.network.interfaces`, with the first release that can. */
const FIRST_RELEASE = {
  dhcpDocuments: [1, 12, 0],
  nameDocuments: [1, 12, 0],
  // 1.12.0 to 1.12.6 accept a route's table and then put the route in the main one.
  routeTables: [1, 12, 7],
  routingRules: [1, 13, 0],
  vrfs: [1, 13, 0],
  dhcpIgnoreRoutes: [1, 14, 0],
} as const;

export type Feature = keyof typeof FIRST_RELEASE;

export const OLDEST_TALOS = "v1.10.0";

/** The numbers of `v1.12.6`, `1.13` or `v1.14.0-rc.1`. */
export function parseTalosVersion(text: string): number[] | undefined {
  return /^v?(\d+)\.(\d+)(?:\.(\d+))?(?:[-+].*)?$/i
    .exec(text.trim())
    ?.slice(1)
    .map((part) => Number(part ?? 0));
}

/** An unknown version counts as the oldest one. */
export function supports(version: string, feature: Feature): boolean {
  const actual = parseTalosVersion(version) ?? [];
  const difference = FIRST_RELEASE[feature]
    .map((part, index) => (actual[index] ?? 0) - part)
    .find((part) => part !== 0);
  return (difference ?? 0) >= 0;
}

export function needs(feature: Feature): string {
  return `Talos ${FIRST_RELEASE[feature].join(".").replace(/\.0$/, "")}`;
}

/** Kinds that a release introduced and that its generated or typical configs have, newest release first. */
const TELLING_KINDS: Readonly<Record<string, readonly string[]>> = {
  "v1.14.0": ["KubeNodeConfig", "KubeNetworkConfig", "KubeletConfig", "VethConfig"],
  "v1.13.0": ["VRFConfig", "RoutingRuleConfig", "BlackholeRouteConfig", "KubeSpanConfig"],
  "v1.12.0": ["HostnameConfig", "ResolverConfig", "LinkConfig", "LinkAliasConfig", "DHCPv4Config", "Layer2VIPConfig"],
};

/** A version that the node must at least have, since Talos refuses kinds newer than itself. */
export function oldestReaderOf(documents: readonly Value[]): string {
  const found = Object.entries(TELLING_KINDS).find(([, kinds]) => documentsOfKind(documents, ...kinds).length > 0);
  return found?.[0] ?? OLDEST_TALOS;
}
