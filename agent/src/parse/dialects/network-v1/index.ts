import { type Field, fail, itemsOf, statesList, textOf, wordsOf } from "../../document/field.ts";
import { peek, readSection, required, type Section } from "../../document/section.ts";
import { booleanOf, choiceOf, integerOf, linkNameOf, macOf, mtuOf, nicNameOf } from "../../document/values.ts";
import { readBondOptions, readBridgeStp } from "../../network/bond.ts";
import { V1_ROUTE, V1_SUBNET } from "../../network/keys.ts";
import { addDns, addLink, type LinkDraft, type NetworkDraft, skipLink } from "../../network/network.ts";
import { readV1Route } from "../../network/routes.ts";
import { readSubnet, SUBNET_TYPES } from "../../network/subnet.ts";
import * as keys from "./keys.ts";

type Settings = Section<(typeof keys.V1_LINK.read)[number]>;

const TYPES = ["physical", "bond", "bridge", "vlan", "nameserver", "route", "infiniband", "loopback"] as const;

/** Reads network config version 1: a list of typed entries. */
export function readV1(root: Field, network: NetworkDraft): void {
  const { config } = readSection(root, keys.V1);
  network.isStated ||= statesList(config);
  for (const entry of itemsOf(config)) {
    const type = choiceOf(peek(entry, "type") ?? fail(entry, "expected a map with a type"), TYPES);
    if (type === "physical" || type === "loopback") {
      readPhysical(network, entry);
    } else if (type === "bond") {
      const given = readSection(entry, keys.V1_BOND);
      const members = wordsOf(given.bond_interfaces).map(textOf);
      readVirtual(network, entry, given, { kind: "bond", members, options: readBondOptions(given.params) });
    } else if (type === "bridge") {
      const given = readSection(entry, keys.V1_BRIDGE);
      const members = wordsOf(given.bridge_interfaces).map(textOf);
      readVirtual(network, entry, given, { kind: "bridge", members, stp: readBridgeStp(given.params) });
    } else if (type === "vlan") {
      const given = readSection(entry, keys.V1_VLAN);
      readSection(given.params, keys.V1_PHYSICAL_PARAMS);
      const vlanId = integerOf(required(given, "vlan_id", entry), 1, 4094);
      readVirtual(network, entry, given, { kind: "vlan", parent: textOf(required(given, "vlan_link", entry)), vlanId });
    } else if (type === "nameserver") {
      const { address, search } = readSection(entry, keys.V1_NAMESERVER);
      addDns(network, address, search);
    } else if (type === "route") {
      readV1Route(network, undefined, entry, readSection(entry, V1_ROUTE));
    } else {
      skipLink(network, textOf(peek(entry, "name") ?? fail(entry, "name is missing")), entry, "InfiniBand links");
    }
  }
}

function readPhysical(network: NetworkDraft, entry: Field): void {
  const given = readSection(entry, keys.V1_LINK);
  readSection(given.params, keys.V1_PHYSICAL_PARAMS);
  const mac = given.mac_address && macOf(given.mac_address);
  const name = given.name ? textOf(given.name) : undefined;
  const id = name ?? mac ?? fail(entry, "name or mac_address is missing");
  if (name === "lo") {
    if (itemsOf(given.subnets).some((subnet) => peek(subnet, "address"))) {
      skipLink(network, id, entry, "the loopback link");
    }
    return;
  }
  const identity = mac ? { match: { mac }, setName: name } : { match: { name: nicNameOf(given.name ?? entry, id) } };
  const optional = booleanOf(given.optional) || undefined;
  readSettings(network, addLink(network, id, entry, { kind: "ethernet", ...identity, optional }), given);
}

function readVirtual(network: NetworkDraft, entry: Field, given: Settings, shape: LinkDraft["shape"]): void {
  const link = addLink(network, linkNameOf(required(given, "name", entry)), entry, shape);
  link.newMac = given.mac_address;
  readSettings(network, link, given);
}

function readSettings(network: NetworkDraft, link: LinkDraft, given: Settings): void {
  link.mtu = mtuOf(given.mtu);
  link.acceptRa = booleanOf(given["accept-ra"]);
  for (const field of itemsOf(given.subnets)) {
    const subnet = readSection(field, V1_SUBNET);
    readSubnet(network, link, field, choiceOf(required(subnet, "type", field), SUBNET_TYPES), subnet);
    for (const route of itemsOf(subnet.routes)) {
      readV1Route(network, link, route, { metric: subnet.metric, ...readSection(route, V1_ROUTE) });
    }
  }
}
