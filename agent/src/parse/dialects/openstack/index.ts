import { quoteName } from "../../../model/quote.ts";
import { type Field, fail, itemsOf, lastEntriesOf, statesList, textOf, warn, wordsOf } from "../../document/field.ts";
import { peek, readSection, required } from "../../document/section.ts";
import { choiceOf, integerOf, linkNameOf, macOf, mtuOf, nicNameOf } from "../../document/values.ts";
import { readBondOptions } from "../../network/bond.ts";
import { addDns, addLink, type LinkDraft, type NetworkDraft } from "../../network/network.ts";
import { isV1DefaultRoute, readV1Route } from "../../network/routes.ts";
import { readSubnet, SUBNET_TYPES, type SubnetType } from "../../network/subnet.ts";
import * as keys from "./keys.ts";

const OWN_TYPES = new Map<string, SubnetType>([
  ["ipv4", "static"],
  ["ipv6", "static6"],
  ["ipv4_dhcp", "dhcp4"],
  ["ipv6_dhcp", "ipv6_dhcpv6-stateful"],
]);

/** Gives the id in the NetworkDraft of the link that a field refers to by its OpenStack id. */
type Resolve = (reference: Field) => string;

/** Reads OpenStack's network_data.json. */
export function readOpenStack(root: Field, network: NetworkDraft): void {
  const given = readSection(root, keys.OPENSTACK);
  const links = itemsOf(given.links);
  network.isStated ||= statesList(given.links) || statesList(given.networks);
  const resolve = indexLinks(links);
  for (const link of links) readLink(network, link, resolve);
  for (const [name, list] of Object.entries(given)) {
    if (name === "services") readServices(network, list);
    if (name === "networks") for (const item of itemsOf(list)) readNetwork(network, item, resolve);
  }
}

function typeOf(link: Field): string {
  const type = peek(link, "type");
  return type ? textOf(type).toLowerCase() : "";
}

/** OpenStack's ids are the host's names, so a bond without a name is numbered, as cloud-init does. */
function indexLinks(links: readonly Field[]): Resolve {
  const ids = new Map<string, string>();
  let bonds = 0;
  for (const link of links) {
    const field = peek(link, "id") ?? fail(link, "expected a map with an id");
    const id = textOf(field);
    if (ids.has(id)) fail(field, `the link id ${quoteName(id)} is defined twice`);
    const name = peek(link, "name");
    if (typeOf(link) === "bond") {
      ids.set(id, name && textOf(name) ? linkNameOf(name) : `bond${bonds}`);
      bonds++;
    } else {
      ids.set(id, id);
    }
  }
  return (reference) =>
    ids.get(textOf(reference)) ?? fail(reference, `no link has the id ${quoteName(textOf(reference))}`);
}

function readLink(network: NetworkDraft, field: Field, resolve: Resolve): void {
  const type = typeOf(field);
  const isOption = ({ key }: { key: string }) => type === "bond" && /^bond[-_](?!links$)/i.test(key);
  const part = (options: boolean): Field => ({
    ...field,
    value: new Map(
      lastEntriesOf(field)
        .filter((entry) => isOption(entry) === options)
        .map((entry) => [entry.key, entry]),
    ),
  });
  const given = readSection(part(false), keys.OPENSTACK_LINK);
  const id = resolve(required(given, "id", field));
  const mac = given.ethernet_mac_address;
  let link: LinkDraft;
  if (type === "bond") {
    const members = wordsOf(required(given, "bond_links", field)).map(resolve);
    link = addLink(network, id, field, { kind: "bond", members, options: readBondOptions(part(true)) });
    link.newMac = mac;
  } else if (type === "vlan") {
    const vlanId = integerOf(required(given, "vlan_id", field), 1, 4094);
    link = addLink(network, id, field, { kind: "vlan", parent: resolve(required(given, "vlan_link", field)), vlanId });
    link.unnamed = true;
    link.newMac = given.vlan_mac_address ?? mac;
  } else if (mac) {
    // Every other type names the host's side of a port, such as `ovs` or `vhostuser`.
    link = addLink(network, id, field, {
      kind: "ethernet",
      match: { mac: macOf(mac) },
      setName: given.name && textOf(given.name),
    });
  } else {
    const name = nicNameOf(given.name ?? fail(field, "ethernet_mac_address or name is missing"));
    link = addLink(network, id, field, { kind: "ethernet", match: { name } });
  }
  link.mtu = mtuOf(given.mtu);
}

function readNetwork(network: NetworkDraft, field: Field, resolve: Resolve): void {
  const given = readSection(field, keys.OPENSTACK_NETWORK);
  const link = network.links.get(resolve(required(given, "link", field))) ?? fail(field, "its link is not set up");
  const typeField = required(given, "type", field);
  const type = OWN_TYPES.get(textOf(typeField).toLowerCase()) ?? choiceOf(typeField, SUBNET_TYPES);
  readSubnet(network, link, field, type, given);
  if (type.startsWith("ipv6_")) link.acceptRa = true;
  if (type === "static6") link.acceptRa ??= false;
  for (const item of itemsOf(given.routes)) {
    const route = readSection(item, keys.OPENSTACK_ROUTE);
    // CloudStack and Metal3 write this for a network that has no gateway.
    if (!route.gateway && isV1DefaultRoute(route)) warn(item, "this default route is left out, as it has no gateway");
    else readV1Route(network, link, item, { metric: given.metric, ...route });
    readServices(network, route.services);
  }
  readServices(network, given.services);
}

function readServices(network: NetworkDraft, services: Field | undefined): void {
  for (const service of itemsOf(services)) {
    const { type, address, search } = readSection(service, keys.OPENSTACK_SERVICE);
    if (type === undefined || textOf(type).toLowerCase() === "dns") addDns(network, address, search);
    else warn(service, `a service of type ${quoteName(textOf(type))} has no effect on Talos`);
  }
}
