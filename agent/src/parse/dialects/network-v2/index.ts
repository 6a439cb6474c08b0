import type { Cidr } from "../../../model/address.ts";
import type { Dhcp, NicMatch } from "../../../model/intent.ts";
import { quote } from "../../../model/quote.ts";
import {
  type Entry,
  entriesOf,
  type Field,
  fail,
  isEmpty,
  isNull,
  itemsOf,
  lastEntriesOf,
  textOf,
  warn,
  withoutGaps,
  wordsOf,
} from "../../document/field.ts";
import { peek, readSection, required, type Section } from "../../document/section.ts";
import {
  booleanOf,
  checkLinkAddress,
  choiceOf,
  integerOf,
  isInfiniBand,
  linkNameOf,
  macOf,
  mtuOf,
  nicNameOf,
  patternOf,
  prefixedOf,
} from "../../document/values.ts";
import { readBondOptions, readBridgeStp } from "../../network/bond.ts";
import { addDns, addLink, type LinkDraft, type NetworkDraft, skipLink } from "../../network/network.ts";
import { readGateway, readRule, readV2Route } from "../../network/routes.ts";
import * as keys from "./keys.ts";

type Settings = Section<(typeof keys.V2_LINK.read)[number]>;
type Described = { readonly shape: LinkDraft["shape"]; readonly settings: Settings };

const MOST_DRIVERS = 32;

const READERS = new Map<string, (entry: Entry) => Described>([
  ["ethernets", readEthernet],
  ["bonds", readBond],
  ["bridges", readBridge],
  ["vlans", readVlan],
  ["vrfs", readVrf],
]);

/** Reads network config version 2, which is netplan's format. */
export function readV2(root: Field, network: NetworkDraft): void {
  for (const [name, section] of Object.entries(readSection(root, keys.V2))) {
    if (name === "version") continue;
    if (name === "routes") {
      // Not legal in netplan, but CAPV wrote a VM's routes here for years.
      for (const route of itemsOf(section)) readV2Route(network, undefined, route);
      continue;
    }
    const read = READERS.get(name);
    // `ethernets: {}` asks for no links. `ethernets:` alone, or with only bare names under it, is a file cut short.
    if (read && (isEmpty(section.value) || !entriesOf(section).every(isNull))) network.isStated = true;
    for (const entry of entriesOf(section)) {
      const match = peek(entry, "match");
      if (read === undefined) skipLink(network, entry.key, entry, name);
      else if (match && isInfiniBand(peek(match, "macaddress")))
        skipLink(network, entry.key, entry, "InfiniBand links");
      else readLink(network, entry, read(entry));
    }
  }
}

function readEthernet(entry: Entry): Described {
  const settings = readSection(entry, keys.V2_ETHERNET);
  const given = settings.match ?? peek(entry, "match");
  const match = given ? readMatch(given) : { name: nicNameOf(entry, entry.key) };
  const setName = settings["set-name"] && textOf(settings["set-name"]);
  return { settings, shape: { kind: "ethernet", match, setName, optional: booleanOf(settings.optional) || undefined } };
}

function readMatch(field: Field): NicMatch {
  const { macaddress, name, driver } = readSection(field, keys.V2_MATCH);
  // A template variable that came out empty must not widen the match.
  const blank = field.value === "" ? field : entriesOf(field).find((condition) => isEmpty(condition.value));
  if (blank) fail(blank, "is empty, so it does not say which NIC is meant");
  const drivers = wordsOf(driver).map((pattern) => patternOf(pattern));
  if (driver && drivers.length > MOST_DRIVERS) fail(driver, `it is past the limit of ${MOST_DRIVERS} drivers`);
  return { mac: macaddress && macOf(macaddress), name: name && patternOf(name), drivers: driver && drivers };
}

function readBond(entry: Entry): Described {
  const settings = readSection(entry, keys.V2_AGGREGATE);
  const options = readBondOptions(settings.parameters);
  return { settings, shape: { kind: "bond", members: wordsOf(settings.interfaces).map(textOf), options } };
}

function readBridge(entry: Entry): Described {
  const settings = readSection(entry, keys.V2_AGGREGATE);
  // netplan turns STP on as soon as a bridge has any parameters.
  const stp = readBridgeStp(settings.parameters) ?? (lastEntriesOf(settings.parameters).length > 0 || undefined);
  return { settings, shape: { kind: "bridge", members: wordsOf(settings.interfaces).map(textOf), stp } };
}

function readVlan(entry: Entry): Described {
  const settings = readSection(entry, keys.V2_VLAN);
  const vlanId = integerOf(required(settings, "id", entry), 1, 4094);
  return { settings, shape: { kind: "vlan", parent: textOf(required(settings, "link", entry)), vlanId } };
}

function readVrf(entry: Entry): Described {
  const settings = readSection(entry, keys.V2_VRF);
  const table = integerOf(required(settings, "table", entry), 1);
  return { settings, shape: { kind: "vrf", members: wordsOf(settings.interfaces).map(textOf), table } };
}

function readLink(network: NetworkDraft, entry: Entry, { shape, settings }: Described): void {
  if (settings["activation-mode"]) {
    const mode = choiceOf(settings["activation-mode"], ["manual", "off"]);
    network.skipped.add(entry.key);
    warn(entry, `is left alone, as its activation-mode is ${mode}`);
    return;
  }
  if (shape.kind === "ethernet" && shape.match.name === "lo") {
    if (settings.addresses ?? settings.routes) skipLink(network, entry.key, entry, "the loopback link");
    return;
  }
  const link = addLink(network, shape.kind === "ethernet" ? entry.key : linkNameOf(entry, entry.key), entry, shape);
  for (const address of wordsOf(withoutGaps(settings.addresses))) link.addresses.add(addressOf(address));
  readGateway(network, link, settings.gateway4, 4);
  readGateway(network, link, settings.gateway6, 6);
  for (const route of itemsOf(settings.routes)) readV2Route(network, link, route);
  for (const rule of itemsOf(settings["routing-policy"])) readRule(network, link, rule);
  const { addresses, search } = readSection(settings.nameservers, keys.V2_NAMESERVERS);
  addDns(network, addresses, search);
  link.dhcp4 = readDhcp(settings.dhcp4, settings["dhcp4-overrides"]);
  link.dhcp6 = readDhcp(settings.dhcp6, settings["dhcp6-overrides"]);
  link.acceptRa = booleanOf(settings["accept-ra"]);
  link.mtu = mtuOf(settings.mtu);
  link.newMac = settings.macaddress;
}

function addressOf(item: Field): Cidr {
  let field = item;
  if (item.value instanceof Map) {
    const [entry, extra] = entriesOf(item);
    if (!entry || extra) fail(item, "expected one address, found a map");
    field = { ...item, value: entry.key };
    readSection(entry, keys.V2_ADDRESS);
  }
  const { ip, prefix } = prefixedOf(field);
  if (prefix === undefined) fail(field, `${quote(ip)} has no prefix length, such as /${ip.includes(":") ? 64 : 24}`);
  return checkLinkAddress(field, `${ip}/${prefix}`);
}

function readDhcp(enabled: Field | undefined, overrides: Field | undefined): Dhcp | undefined {
  if (!booleanOf(enabled)) return undefined;
  const given = readSection(overrides, keys.V2_DHCP);
  return {
    routeMetric: given["route-metric"] && integerOf(given["route-metric"]),
    useRoutes: booleanOf(given["use-routes"]),
    useDns: booleanOf(given["use-dns"]),
    useHostname: booleanOf(given["use-hostname"]),
  };
}
