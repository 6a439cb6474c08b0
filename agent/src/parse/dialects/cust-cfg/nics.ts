import { type Family, familyOf } from "../../../model/address.ts";
import { quote } from "../../../model/quote.ts";
import { entriesOf, type Field, fail, isEmpty, textOf, warn, wordsOf } from "../../document/field.ts";
import { readSection, required } from "../../document/section.ts";
import { booleanOf, choiceOf, failValue, macOf, prefixedOf } from "../../document/values.ts";
import { addLink, type LinkDraft, type NetworkDraft } from "../../network/network.ts";
import { readGateway } from "../../network/routes.ts";
import { addAddress } from "../../network/static-address.ts";
import { CUST_NIC } from "./keys.ts";

interface CustomizedNic {
  readonly link: LinkDraft;
  readonly isPrimary: boolean;
  /** The best of each family. */
  readonly gateways: Readonly<Record<Family, Field | undefined>>;
}

/** The values of `KEY|1`, `KEY|2` and so on, in that order. A key without a number counts as the first. */
export function numbered(field: Field | undefined): Map<number, Field> {
  if (typeof field?.value === "string") return new Map([[1, field]]);
  const entries = entriesOf(field).filter(({ value }) => !isEmpty(value));
  return new Map(entries.map((entry) => [Number(entry.key), entry] as const).sort(([a], [b]) => a - b));
}

/** Reads the NICs whose sections `list` names, and takes those out of `sections`. */
export function readNics(network: NetworkDraft, list: Field, sections: Map<string, Field>): void {
  const names = [...new Set(wordsOf(list).map((name) => textOf(name).toUpperCase()))];
  const nics = names.map((name) => {
    const section = sections.get(name) ?? fail(list, `there is no section for the NIC ${quote(name)}`);
    sections.delete(name);
    return readNic(network, name, section);
  });
  network.isStated = nics.length > 0;
  const [primary, second] = nics.filter(({ isPrimary }) => isPrimary);
  if (primary && second) fail(second.link.at, `only one NIC can be PRIMARY, and ${quote(primary.link.id)} is`);
  for (const family of [4, 6] as const) {
    const offering = nics.filter(({ gateways }) => gateways[family]);
    // PRIMARY's lease gives its IPv4 default route too. No such rule keeps another NIC from giving the IPv6 one.
    const owner = primary && (family === 4 || primary.gateways[6]) ? primary : offering[0];
    for (const { link, gateways } of offering) {
      const gateway = gateways[family];
      if (link === owner?.link) readGateway(network, link, gateway, family);
      else if (gateway) warn(gateway, `has no effect: the default route belongs to ${quote(owner?.link.id ?? "")}`);
    }
  }
}

function readNic(network: NetworkDraft, name: string, section: Field): CustomizedNic {
  const given = readSection(section, CUST_NIC);
  const mac = macOf(required(given, "MACADDR", section));
  const link = addLink(network, name, section, { kind: "ethernet", match: { mac } });

  const mode = given.IPv4_MODE && choiceOf(given.IPv4_MODE, ["backwards_compatible", "disabled", "static", "dhcp"]);
  const method =
    mode && mode !== "backwards_compatible" ? mode : given.BOOTPROTO && choiceOf(given.BOOTPROTO, ["static", "dhcp"]);
  if (method === undefined && given.IPADDR) fail(section, "BOOTPROTO is missing: IPADDR needs BOOTPROTO = static");
  const ipv4 = method === "static" ? given.IPADDR : undefined;
  if (ipv4) addOfFamily(link, 4, ipv4, given.NETMASK);
  else if (given.IPADDR) warn(given.IPADDR, `has no effect, as IPv4 is ${method === "dhcp" ? "by DHCP" : "disabled"}`);
  if (method === undefined || method === "dhcp") link.dhcp4 = {};

  const [addresses, masks] = [numbered(given.IPv6ADDR), numbered(given.IPv6NETMASK)];
  for (const [number, address] of addresses) addOfFamily(link, 6, address, masks.get(number));
  if (method === "static" && link.addresses.size === 0) fail(section, "IPADDR is missing, and BOOTPROTO is static");
  const [gateway4] = ipv4 ? wordsOf(given.GATEWAY) : [];
  const [gateway6] = [...numbered(given.IPv6GATEWAY).values()].flatMap(wordsOf);
  return { link, isPrimary: booleanOf(given.PRIMARY) ?? false, gateways: { 4: gateway4, 6: gateway6 } };
}

function addOfFamily(link: LinkDraft, family: Family, address: Field, mask: Field | undefined): void {
  if (familyOf(prefixedOf(address).ip) !== family) failValue(address, `an IPv${family} address`);
  addAddress(link, address, mask);
}
