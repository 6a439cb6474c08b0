import { EMPTY_NETWORK, type MatchedIntent, type MatchedLink, type Route } from "./intent.ts";

/** The meaning of metadata, as `inspect --json` prints it. The keys are a public interface. */
export function intentJson(intent: MatchedIntent): object {
  const { network = EMPTY_NETWORK } = intent;
  return {
    source: intent.source.origin,
    instanceId: intent.instanceId ?? null,
    hostname: intent.hostname ?? null,
    links: Object.fromEntries(network.links.map((link) => [link.name, linkJson(link)])),
    nameservers: network.nameservers,
    search: network.search,
    rules: network.rules.map(({ from = null, to = null, table, priority = null, mark }) => ({
      from,
      to,
      table,
      priority,
      mark,
    })),
    partial: intent.partial,
    warnings: intent.warnings,
  };
}

function linkJson(link: MatchedLink): object {
  const dhcp = link.dhcp4 ?? link.dhcp6;
  const onLink = new Set(link.routes.flatMap(({ via, onLink }) => (onLink && via) || []));
  return {
    kind: link.kind,
    ...kindJson(link),
    addresses: link.addresses,
    dhcp4: link.dhcp4 !== undefined,
    dhcp6: link.dhcp6 !== undefined,
    dhcpRouteMetric: link.dhcp4?.routeMetric ?? link.dhcp6?.routeMetric,
    dhcpUseRoutes: dhcp && dhcp.useRoutes !== false,
    dhcpUseDns: dhcp && dhcp.useDns !== false,
    dhcpUseHostname: dhcp && dhcp.useHostname !== false,
    acceptRa: link.acceptRa,
    mtu: link.mtu ?? null,
    routes: [
      ...link.routes.map(routeJson),
      ...(link.routesSetElsewhere ?? []).map((route) => ({ ...routeJson(route), setElsewhere: true })),
    ],
    onLinkGateways: onLink.size > 0 ? [...onLink] : undefined,
  };
}

function routeJson({ to, via, metric, table, from, mtu }: Route): object {
  return { to, via: via ?? null, metric: metric ?? null, table: table ?? null, from, mtu };
}

function kindJson(link: MatchedLink): object {
  switch (link.kind) {
    case "ethernet":
      return { mac: link.mac || undefined };
    case "bond":
      return { members: link.members, bondMode: link.options.mode, bondOptions: link.options };
    case "bridge":
      return { members: link.members, stp: link.stp };
    case "vlan":
      return { parent: link.parent, vlanId: link.vlanId };
    case "vrf":
      return { members: link.members, vrfTable: link.table };
  }
}
