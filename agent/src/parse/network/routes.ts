import { type Cidr, defaultRoute, type Family, familyOf, hostCidr, networkOf } from "../../model/address.ts";
import { MAIN_TABLE } from "../../model/intent.ts";
import { quote } from "../../model/quote.ts";
import { type Field, fail, leaveOut, textOf, warn } from "../document/field.ts";
import { peek, readSection, required, type Section } from "../document/section.ts";
import { booleanOf, choiceOf, gatewayOf, integerOf, isUnspecified, mtuOf, prefixedOf } from "../document/values.ts";
import { type V1_ROUTE, V2_ROUTE, V2_RULE } from "./keys.ts";
import { addRoute, type LinkDraft, type NetworkDraft } from "./network.ts";

type V1Route = Section<(typeof V1_ROUTE.read)[number]>;

const ROUTE_TYPES = [
  "unicast",
  "anycast",
  "blackhole",
  "broadcast",
  "local",
  "multicast",
  "nat",
  "prohibit",
  "throw",
  "unreachable",
  "xresolve",
];

export function readGateway(
  network: NetworkDraft,
  link: LinkDraft,
  field: Field | undefined,
  family?: Family,
  metric?: number,
): void {
  const via = gatewayOf(field);
  if (field && via) addRoute(network, link, { to: defaultRoute(family ?? familyOf(via)), via, metric }, field);
}

export function readV2Route(network: NetworkDraft, link: LinkDraft | undefined, field: Field): void {
  const given = readSection(field, V2_ROUTE);
  const via = gatewayOf(given.via);
  const from = given.from && prefixedOf(given.from).ip;
  if (!isUnicastRoute(given.type, field)) return;
  if (given.scope && choiceOf(given.scope, ["global", "link", "host"]) === "host") {
    leaveOut(field, "the agent cannot write a route of scope host");
    return;
  }
  const to = required(given, "to", field);
  const route = {
    to: isDefault(to) ? defaultRouteFor(to, given.via ?? given.from) : subnetOf(to),
    via,
    from,
    metric: given.metric && integerOf(given.metric),
    mtu: mtuOf(given.mtu),
    table: tableOf(given.table, link),
    onLink: (booleanOf(given["on-link"]) && via !== undefined) || undefined,
  };
  if (route.to.endsWith("/0") && !given.via) refuseBlank(peek(field, "via"));
  addRoute(network, link, route, field);
}

export function readV1Route(network: NetworkDraft, link: LinkDraft | undefined, field: Field, given: V1Route): void {
  if (given.type && textOf(given.type).toLowerCase() !== "route" && !isUnicastRoute(given.type, field)) return;
  if (!given.gateway && isV1DefaultRoute(given)) refuseBlank(peek(field, "gateway"));
  const via = gatewayOf(given.gateway);
  const to = given.destination ?? given.network ?? fail(field, "destination or network is missing");
  const route = {
    to: isDefault(to) ? defaultRouteFor(to, given.gateway) : v1DestinationOf(to, given.prefix ?? given.netmask),
    via,
    metric: given.metric && integerOf(given.metric),
    mtu: mtuOf(given.mtu),
    table: tableOf(given.table, link),
    onLink: (booleanOf(given["on-link"] ?? given.onlink) && via !== undefined) || undefined,
  };
  addRoute(network, link, route, field);
}

export function isV1DefaultRoute(given: V1Route): boolean {
  const to = given.destination ?? given.network;
  if (to === undefined || isDefault(to)) return to !== undefined;
  const { ip, prefix } = prefixedOf(to, given.prefix ?? given.netmask);
  return prefix === undefined ? isUnspecified(ip) : prefix === 0;
}

/** A template's gateway that came out empty would send all traffic to the link itself. */
function refuseBlank(gateway: Field | undefined): void {
  if (gateway) fail(gateway, "is empty; give the gateway, or remove this default route");
}

export function readRule(network: NetworkDraft, link: LinkDraft, field: Field): void {
  const given = readSection(field, V2_RULE);
  const narrowing = given["type-of-service"] ?? given.iif ?? given.oif;
  const action = given.type && textOf(given.type).toLowerCase() !== "unicast" ? given.type : undefined;
  const unsupported = narrowing ?? action;
  if (unsupported) {
    leaveOut(field, `the agent cannot write a rule with ${unsupported.key} ${quote(textOf(unsupported))}`);
    return;
  }
  const from = given.from && subnetOf(given.from);
  const to = given.to && subnetOf(given.to);
  if (!from && !to && !given.mark) fail(field, "a rule needs from, to or mark");
  if (from && to && familyOf(from) !== familyOf(to)) fail(field, `the rule from ${from} to ${to} mixes IPv4 and IPv6`);
  network.rules.push({
    from,
    to,
    table: tableOf(given.table, link) ?? MAIN_TABLE,
    priority: given.priority && integerOf(given.priority),
    mark: given.mark && integerOf(given.mark),
  });
}

function isUnicastRoute(type: Field | undefined, route: Field): boolean {
  const name = type ? choiceOf(type, ROUTE_TYPES) : "unicast";
  if (name !== "unicast") leaveOut(route, `the agent cannot write a route of type ${name}`);
  return name === "unicast";
}

function isDefault(to: Field): boolean {
  return textOf(to).toLowerCase() === "default";
}

function defaultRouteFor(to: Field, hint: Field | undefined): Cidr {
  return hint
    ? defaultRoute(familyOf(textOf(hint)))
    : fail(to, '"default" needs a gateway; without one, write 0.0.0.0/0 or ::/0');
}

function subnetOf(field: Field): Cidr {
  const { ip, prefix } = prefixedOf(field);
  if (prefix !== undefined) return networkOf(`${ip}/${prefix}`);
  return isUnspecified(ip) ? `${ip}/0` : hostCidr(ip);
}

function v1DestinationOf(field: Field, mask: Field | undefined): Cidr {
  const { ip, prefix } = prefixedOf(field, mask);
  if (prefix !== undefined || isUnspecified(ip)) return networkOf(`${ip}/${prefix ?? 0}`);
  // cloud-init assumes a /24 or /64, and the kernel refuses that route if the address has host bits.
  const assumed = `${ip}/${familyOf(ip) === 4 ? 24 : 64}`;
  const subnet = networkOf(assumed) === assumed ? assumed : hostCidr(ip);
  warn(field, `has no netmask, and is taken as ${subnet}`);
  return subnet;
}

/** Undefined for the main table. Whatever stands in a VRF belongs to its table. */
function tableOf(field: Field | undefined, link: LinkDraft | undefined): number | undefined {
  const stated = field && (textOf(field).toLowerCase() === "main" ? MAIN_TABLE : integerOf(field));
  if (link?.shape.kind !== "vrf") return stated === MAIN_TABLE || stated === 0 ? undefined : stated;
  if (field && stated !== link.shape.table) fail(field, `${stated} is not the table of its VRF, ${link.shape.table}`);
  return link.shape.table;
}
