import { familyOf, prefixOf } from "../../../agent/src/model/address.ts";
import { type KernelState, scopeOf } from "./kernel.ts";
import type { NetworkSpecs } from "./network-specs.ts";
import type { Store } from "./store.ts";

// The resources have Talos's keys in Talos's order, those that the agent ignores included.

const family = (address: string): string => `inet${familyOf(address)}`;

export function publishSpecs(store: Store, specs: NetworkSpecs): void {
  const operators = [...specs.operators].map(([id, { operator, link, layer, metric, vip }]) => {
    const settings = vip ? { ip: vip, gratuitousARP: true } : { routeMetric: metric };
    return [id, { operator, linkName: link, requireUp: true, [operator]: settings, layer }] as const;
  });
  store.operator.replace(new Map(operators));
  const addresses = [...specs.addresses].map(([id, { link, address, layer }]) => {
    const spec = { address, linkName: link, family: family(address), scope: scopeOf(address), flags: "permanent" };
    const isVip = [...specs.operators.values()].some(({ vip }) => `${vip}/32` === address);
    return [id, { ...spec, announceWithARP: (isVip && layer === "operator") || undefined, layer }] as const;
  });
  store.addressSpec.replace(new Map(addresses));
  const [hostname, ...domain] = specs.hostname?.name.split(".") ?? [];
  store.hostname.replace(new Map(hostname ? [["hostname", { hostname, domainname: domain.join(".") }]] : []));
  store.resolver.set("resolvers", { dnsServers: specs.nameservers, searchDomains: specs.searchDomains });
}

export function publishKernel(store: Store, { links, addresses, routes }: KernelState, udevSettled: boolean): void {
  const byName = new Map(links.map((link) => [link.name, link]));
  const indexOf = (name = ""): number | undefined => byName.get(name)?.index;
  const linkStatuses = links.map((link) => {
    const spec = {
      alias: link.alias,
      altNames: link.altNames?.length ? link.altNames : undefined,
      index: link.index,
      type: link.type,
      linkIndex: indexOf(link.parent) ?? (link.kind === "veth" ? 2 : 0),
      flags: link.up ? "UP,BROADCAST,RUNNING,MULTICAST,LOWER_UP" : "BROADCAST,MULTICAST",
      hardwareAddr: link.mac ?? "",
      permanentAddr: link.permanentMac ?? "",
      broadcastAddr: link.type === "ether" ? "ff:ff:ff:ff:ff:ff" : "",
      mtu: link.mtu,
      queueDisc: link.kind ? "noqueue" : "pfifo_fast",
      masterIndex: indexOf(link.master),
      operationalState: link.up ? "up" : "down",
      kind: link.kind,
      slaveKind: byName.get(link.master ?? "")?.kind ?? "",
      busPath: link.busPath,
      pciID: link.pciId,
      driver: link.driver,
      linkState: link.up,
      port: "Other",
      duplex: "Unknown",
    };
    return [link.name, spec] as const;
  });
  store.link.replace(new Map(udevSettled ? linkStatuses : []));
  const addressStatuses = addresses.map(({ link, address, scope, flags }) => {
    const where = { linkIndex: indexOf(link), linkName: link, family: family(address), scope };
    return [`${link}/${address}`, { address, ...where, flags: flags.join(","), priority: 0 }] as const;
  });
  store.address.replace(new Map(addressStatuses));
  const routeStatuses = routes.map(({ link, to, via = "", metric, table }) => {
    const dst = prefixOf(to) === 0 ? "" : to;
    const id = [table === "main" ? "" : table, familyOf(to) === 6 ? link : "", family(to)].filter(Boolean);
    const spec = {
      family: family(to),
      dst,
      src: "",
      gateway: via,
      outLinkIndex: indexOf(link),
      outLinkName: link,
      table,
      priority: metric,
      scope: via ? "global" : "link",
      type: table === "local" ? "local" : "unicast",
      flags: "",
      protocol: via ? "static" : "kernel",
    };
    return [[...id, via, dst, metric].join("/"), spec] as const;
  });
  store.route.replace(new Map(routeStatuses));
}
