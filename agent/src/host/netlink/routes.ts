import { familyOf, ipOf, prefixOf } from "../../model/address.ts";
import { AgentError } from "../../model/error.ts";
import type { KernelItem } from "../../model/kernel-network.ts";
import type { Link } from "./links.ts";
import { ADDRESS_FAMILY, attribute, ipBytes, readAttributes, u16, u32 } from "./message.ts";
import { ask, askUnless, CREATE_NEW, NLM_F_DUMP } from "./socket.ts";

type Route = Extract<KernelItem, { kind: "route" }>;

// From the kernel's linux/rtnetlink.h.
const RTM = { newRoute: 24, deleteRoute: 25, getRoute: 26 };
const RTA = { destination: 1, link: 4, gateway: 5, metric: 6, source: 7, metrics: 8, via: 18 };
const RTAX_MTU = 2;
const MAIN_TABLE = 254;
const PROTOCOL_STATIC = 4;
const SCOPE = { global: 0, link: 253 };
const UNICAST = 1;
/** `struct rtmsg`, and where its fields are. */
const HEADER = { bytes: 12, family: 0, prefix: 1, table: 4, protocol: 5 };
/** What the kernel gives an IPv6 route that has no metric. */
const IPV6_METRIC = 1024;

/** Talos deletes a route and adds it again unless it has the protocol and scope that Talos would give it. */
function describe(link: Link, route: Route): Buffer[] {
  const { to, via, from, metric, mtu } = route;
  const scope = via === undefined && prefixOf(to) > 0 ? SCOPE.link : SCOPE.global;
  const gateway = gatewayOf(route);
  return [
    Buffer.of(ADDRESS_FAMILY[familyOf(to)], prefixOf(to), 0, 0, MAIN_TABLE, PROTOCOL_STATIC, scope, UNICAST),
    u32(0),
    attribute(RTA.destination, ipBytes(ipOf(to))),
    attribute(RTA.link, u32(link.index)),
    attribute(RTA.metric, u32(metric)),
    ...(gateway ? [attribute(gateway.type, gateway.value)] : []),
    ...(from ? [attribute(RTA.source, ipBytes(from))] : []),
    ...(mtu ? [attribute(RTA.metrics, attribute(RTAX_MTU, u32(mtu)))] : []),
  ];
}

/** A gateway of the other family has an attribute of its own, which names that family. */
function gatewayOf({ to, via }: Route): { type: number; value: Buffer } | undefined {
  if (via === undefined) return undefined;
  if (familyOf(via) === familyOf(to)) return { type: RTA.gateway, value: ipBytes(via) };
  return { type: RTA.via, value: Buffer.concat([u16(ADDRESS_FAMILY[familyOf(via)]), ipBytes(via)]) };
}

function nameOf({ to, via, link }: Route): string {
  return `the route to ${to}${via ? ` via ${via}` : ""} on ${link}`;
}

/** False if the kernel had the route. */
export function addRoute(link: Link, route: Route): boolean {
  const action = `add ${nameOf(route)}`;
  if (askUnless("EEXIST", { action, type: RTM.newRoute, flags: CREATE_NEW, body: describe(link, route) })) return true;
  if (protocolsOf(link, route).length > 0) return false;
  throw new AgentError("refused", `cannot ${action}: another route there has metric ${route.metric}`);
}

export function removeRoute(link: Link, route: Route): void {
  // In a request to delete, no gateway or a metric of 0 would match any.
  if (!protocolsOf(link, route).includes(PROTOCOL_STATIC)) return;
  askUnless("ESRCH", { action: `remove ${nameOf(route)}`, type: RTM.deleteRoute, body: describe(link, route) });
}

/** The protocol of each route in the main table that has this one's destination, metric, link and gateway. */
function protocolsOf(link: Link, route: Route): number[] {
  const family = familyOf(route.to);
  const [prefix, destination, gateway] = [prefixOf(route.to), ipBytes(ipOf(route.to)), gatewayOf(route)];
  const metric = route.metric || (family === 6 ? IPV6_METRIC : 0);
  const isIt = (answer: Buffer) => {
    if (answer[HEADER.family] !== ADDRESS_FAMILY[family]) return false;
    if (answer[HEADER.table] !== MAIN_TABLE || answer[HEADER.prefix] !== prefix) return false;
    const found = readAttributes(answer.subarray(HEADER.bytes));
    return (
      (prefix === 0 || found.get(RTA.destination)?.equals(destination) === true) &&
      (found.get(RTA.metric)?.readUInt32LE() ?? 0) === metric &&
      found.get(RTA.link)?.readUInt32LE() === link.index &&
      (gateway
        ? found.get(gateway.type)?.equals(gateway.value) === true
        : !found.has(RTA.gateway) && !found.has(RTA.via))
    );
  };
  const body = [Buffer.concat([Buffer.of(ADDRESS_FAMILY[family])], HEADER.bytes)];
  const routes = ask({ action: "list routes", type: RTM.getRoute, flags: NLM_F_DUMP, body }, isIt);
  return routes.map((answer) => answer.readUInt8(HEADER.protocol));
}
