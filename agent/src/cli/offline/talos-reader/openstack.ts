import { type Cidr, familyOf, networkOf, parseCidr, parseIp } from "../../../model/address.ts";
import { prefixOfMask } from "../../../model/netmask.ts";
import { quote } from "../../../model/quote.ts";
import { type Field, fail } from "../../../parse/document/field.ts";
import { addGateway, at, emptyReading, ip, type LinkReading, list, type Reading, text } from "./reading.ts";

const LINK_TYPES = ["phy", "vif", "ovs", "bridge", "tap", "vhostuser", "hw_veb", "bond", "vlan"];
const DHCP6_TYPES = ["ipv6_dhcp", "ipv6_dhcpv6-stateless", "ipv6_dhcpv6-stateful"];
const NETWORK_TYPES = ["ipv4", "ipv4_dhcp", "ipv6", "ipv6_slaac", ...DHCP6_TYPES];

/** What the openstack platform takes from `network_data.json`. */
export function readAsOpenStack(root: Field | undefined, hostname: string | undefined): Reading {
  const reading = emptyReading(hostname);
  for (const service of list(root, "services")) {
    const address = at(service, "address");
    if (address && text(service, "type") === "dns") reading.nameservers.add(ip(address));
  }
  const byId = new Map<string | undefined, LinkReading>();
  let bonds = 0;
  for (const entry of list(root, "links")) {
    const [id = "", type = ""] = [text(entry, "id"), text(entry, "type")];
    if (!LINK_TYPES.includes(type)) {
      reading.skipped.set(id, `Talos knows no link of the type ${quote(type)}`);
      continue;
    }
    const link: LinkReading = { hasMac: true, dhcp: new Set(), bondOptions: ["mode", "miimon", "xmitHashPolicy"] };
    byId.set(id, link);
    // The agent knows a bond by its name, or else by its number.
    reading.links.set(type === "bond" ? (text(entry, "name") ?? `bond${bonds}`) : id, link);
    if (type === "bond") bonds++;
  }
  for (const network of list(root, "networks")) {
    const link = byId.get(text(network, "link"));
    if (link && at(network, "id")) addNetwork(reading, link, network);
  }
  return reading;
}

function addNetwork(reading: Reading, link: LinkReading, network: Field): void {
  const type = text(network, "type") ?? "";
  if (!NETWORK_TYPES.includes(type)) return;
  if (type === "ipv4_dhcp") link.dhcp.add("dhcp4");
  if (DHCP6_TYPES.includes(type)) link.dhcp.add("dhcp6");
  if (at(network, "ip_address")) {
    reading.addresses.add(prefixIn(network, "ip_address"));
    addGateway(reading, at(network, "gateway"));
  }
  for (const route of list(network, "routes")) {
    const via = ip(at(route, "gateway") ?? fail(route, "Talos needs a gateway in every route"));
    reading.routes.push({ to: networkOf(prefixIn(route, "network")), via });
  }
}

function prefixIn(entry: Field, key: string): Cidr {
  const [address = "", mask = text(entry, "netmask")] = (text(entry, key) ?? "").split("/");
  const maskIp = parseIp(mask ?? "");
  const length = maskIp ? prefixOfMask(maskIp) : (mask ?? (familyOf(address) === 4 ? 32 : 128));
  return parseCidr(`${address}/${length}`) ?? fail(entry, `Talos cannot read its ${key} and netmask`);
}
