import { LIMITS } from "../../../model/limits.ts";
import { quote } from "../../../model/quote.ts";
import { type Field, fail, type Input, leaveOut, textOf, warn, wordsOf } from "../../document/field.ts";
import { foldKey, readSection, type Section } from "../../document/section.ts";
import { type Branch, repeated } from "../../document/tree.ts";
import { integerOf, isInfiniBand, linkNameOf, macOf, mtuOf, nicNameOf } from "../../document/values.ts";
import { readBondOptions, readBridgeStp } from "../../network/bond.ts";
import { addDns, addLink, type LinkDraft, type NetworkDraft, skipLink } from "../../network/network.ts";
import { readSubnet, type SubnetType } from "../../network/subnet.ts";
import type { Dialect } from "../dialect.ts";
import { INTERFACES } from "./keys.ts";

// Debian's /etc/network/interfaces, which Proxmox puts on a config drive and NoCloud allows in its meta-data.

interface Stanza {
  readonly name: string;
  readonly type: SubnetType;
  readonly at: Field;
  readonly options: Map<string, Branch>;
  /** The options that tune a bond or a bridge. */
  readonly parameters: Map<string, Branch>;
}

type Options = Section<(typeof INTERFACES.read)[number]>;

const METHODS = new Map<string, SubnetType>([
  ["inet static", "static"],
  ["inet dhcp", "dhcp4"],
  ["inet manual", "manual"],
  ["inet loopback", "loopback"],
  ["inet6 static", "static6"],
  ["inet6 dhcp", "dhcp6"],
  ["inet6 auto", "ipv6_slaac"],
  ["inet6 manual", "manual"],
  ["inet6 loopback", "loopback"],
]);

export const interfacesDialect: Dialect = {
  content: "metadata",
  recognises: ({ firstStatement }) =>
    /^(?:auto|iface|allow-\w+|source|source-directory)[ \t]+[^\s:]/i.test(firstStatement),
  read: (draft, { text, input }) => readInterfaces(text, input, draft.network),
};

/** `firstLine` is the line of the file at which `text` starts. */
export function readInterfaces(text: string, input: Input, network: NetworkDraft, firstLine = 1): void {
  const masters = new Map<string, Field>();
  for (const stanza of readStanzas(text, input, firstLine)) {
    network.isStated = true;
    const given = readSection(stanza.at, INTERFACES);
    // Proxmox puts the name servers under the loopback link.
    addDns(network, given["dns-nameservers"], given["dns-search"]);
    addDns(network, given["dns-nameserver"], given["dns-domain"]);
    if (stanza.name === "lo") {
      if (given.address) skipLink(network, stanza.name, stanza.at, "the loopback link");
      continue;
    }
    if (isInfiniBand(given.hwaddress)) skipLink(network, stanza.name, stanza.at, "InfiniBand links");
    if (network.skipped.has(stanza.name)) continue;
    const link = network.links.get(stanza.name) ?? addLink(network, stanza.name, stanza.at, shapeOf(stanza, given));
    if (given.hwaddress) readHardwareAddress(link, given.hwaddress);
    if (given["bond-master"]) masters.set(stanza.name, given["bond-master"]);
    if (given.accept_ra) link.acceptRa = integerOf(given.accept_ra, 0, 2) > 0;
    link.mtu = mtuOf(given.mtu) ?? link.mtu;
    const { address, netmask, gateway, metric } = given;
    readSubnet(network, link, stanza.at, stanza.type, { address, netmask, gateway, metric });
  }
  for (const [member, master] of masters) {
    const bond = network.links.get(textOf(master));
    if (bond?.shape.kind !== "bond") fail(master, `${quote(textOf(master))} is not a bond of this file`);
    bond.shape = { ...bond.shape, members: [...bond.shape.members, member] };
  }
}

function shapeOf({ name, at, parameters }: Stanza, given: Options): LinkDraft["shape"] {
  const tuning = { ...at, value: parameters };
  const members = (field: Field | undefined) =>
    wordsOf(field)
      .map(textOf)
      .filter((word) => word !== "none");
  const slaves = given["bond-slaves"] ?? given.slaves;
  const [, dottedParent, number] = /^(?:(.+)\.|vlan)0*(\d+)$/.exec(name) ?? [];
  const parent = given["vlan-raw-device"] ? textOf(given["vlan-raw-device"]) : dottedParent;
  // A bond's members may repeat its parameters.
  const isBond = !given["bond-master"] && (slaves || [...parameters.keys()].some((key) => key.startsWith("bond")));
  if (!given.bridge_ports && !isBond && parent === undefined)
    return { kind: "ethernet", match: { name: nicNameOf(at, name) } };
  linkNameOf(at, name);
  if (given.bridge_ports) return { kind: "bridge", members: members(given.bridge_ports), stp: readBridgeStp(tuning) };
  if (parent === undefined) return { kind: "bond", members: members(slaves), options: readBondOptions(tuning) };
  return { kind: "vlan", parent, vlanId: integerOf(given.vlan_id ?? { ...at, value: number ?? "" }, 1, 4094) };
}

/** For a NIC, cloud-init takes this as the MAC to look for. */
function readHardwareAddress(link: LinkDraft, field: Field): void {
  const address = { ...field, value: textOf(field).replace(/^ether\s+/i, "") };
  if (link.shape.kind !== "ethernet") link.newMac = address;
  else link.shape = { kind: "ethernet", match: { mac: macOf(address) }, setName: link.id };
}

function readStanzas(text: string, input: Input, firstLine: number): Stanza[] {
  const stanzas: Stanza[] = [];
  let current: Stanza | undefined;
  let statements = 0;
  for (const { line, words } of statementsOf(text, firstLine)) {
    const [, first = "", rest = ""] = /^(\S+)\s*(.*)$/s.exec(words) ?? [];
    const key = foldKey(first);
    const at: Field = { value: rest, line, input, key: first };
    // A statement is a key and a value.
    statements += 2;
    if (statements > LIMITS.yamlNodes) fail(at, "it is past the limit of 100,000 nodes");
    if (key === "iface") {
      current = startStanza(at);
      stanzas.push(current);
    } else if (key === "auto" || key.startsWith("allow-")) {
      current = undefined;
    } else if (key === "source" || key === "source-directory") {
      warn(at, "has no effect on Talos");
    } else if (current === undefined) {
      fail({ value: "", line, input }, "expected a line that starts with auto or iface");
    } else if (/^(?:pre-|post-)?(?:up|down)$/.test(key)) {
      if (key.endsWith("up")) leaveOut(at, "the agent runs no commands");
    } else {
      addOption(current, key, at);
    }
  }
  return stanzas;
}

function* statementsOf(text: string, firstLine: number): Generator<{ line: number; words: string }> {
  let start: number | undefined;
  let joined = "";
  let line = firstLine - 1;
  for (const written of `${text}\n`.split("\n")) {
    line++;
    if (written === "" && start === undefined) continue;
    const words = written.replace(/(?:^|\s)#.*/s, "");
    start ??= line;
    if (words.endsWith("\\")) {
      joined += `${words.slice(0, -1)} `;
      continue;
    }
    joined = (joined + words).trim();
    if (joined !== "") yield { line: start, words: joined };
    [start, joined] = [undefined, ""];
  }
}

function startStanza(header: Field): Stanza {
  const [device = "", ...rest] = textOf(header).split(/\s+/, 4);
  const method = rest.join(" ").toLowerCase();
  const type = METHODS.get(method) ?? fail(header, `${quote(method)} is not one of ${[...METHODS.keys()].join(", ")}`);
  const options = new Map<string, Branch>();
  // `eth0:1` is the old way to give eth0 a further address.
  return {
    name: device.replace(/:\w+$/, ""),
    type,
    at: { ...header, key: device, value: options },
    options,
    parameters: new Map(),
  };
}

function addOption(stanza: Stanza, key: string, { value, line }: Field): void {
  const options = /^(?:bond|bridge)-(?!slaves$|master$|ports$)/.test(key) ? stanza.parameters : stanza.options;
  const earlier = options.get(key);
  if (earlier !== undefined && (key.startsWith("dns-") || options === stanza.parameters)) {
    options.set(key, { value: `${earlier.value} ${value}`, line: earlier.line });
  } else {
    options.set(key, repeated(earlier, { value, line }));
  }
}
