import { type Mac, parseMac } from "../../model/address.ts";
import { ADDRESS_FAMILY, attribute, readAttributes, text, u16, u32 } from "./message.ts";
import { ask, askUnless, CREATE_NEW } from "./socket.ts";

// From the kernel's linux/rtnetlink.h, if_link.h, if.h and ip.h.
const RTM = { newLink: 16, deleteLink: 17, getLink: 18, setLink: 19 };
const IFLA = { address: 1, name: 3, mtu: 4, link: 5, linkInfo: 18, familySpec: 26 };
const IFLA_INFO = { kind: 1, data: 2 };
const IFLA_VLAN_ID = 1;
const IFLA_INET_CONF = 1;
const PROMOTE_SECONDARIES = 20;
const IFF_UP = 1;
const HEADER_BYTES = 16;

export interface Link {
  readonly name: string;
  readonly index: number;
  readonly mac?: Mac;
  readonly mtu?: number;
  readonly isUp: boolean;
  readonly vlan?: { readonly id?: number; readonly parentIndex?: number };
  /** The sysctl `promote_secondaries`. */
  readonly promotesAddresses: boolean;
}

/** `struct ifinfomsg`. The flags that are not in `raised` stay as they are. */
function header(index: number, raised = 0): Buffer {
  return Buffer.concat([u32(0), u32(index), u32(raised), u32(raised)]);
}

export function findLink(name: string): Link | undefined {
  const body = [header(0), attribute(IFLA.name, text(name))];
  const [answer] = askUnless("ENODEV", { action: `look up ${name}`, type: RTM.getLink, body }) ?? [];
  if (answer === undefined) return undefined;
  const attributes = readAttributes(answer.subarray(HEADER_BYTES));
  const info = readAttributes(attributes.get(IFLA.linkInfo));
  const ipv4 = readAttributes(readAttributes(attributes.get(IFLA.familySpec)).get(ADDRESS_FAMILY[4]));
  return {
    name,
    index: answer.readUInt32LE(4),
    mac: parseMac(attributes.get(IFLA.address)?.toString("hex") ?? ""),
    mtu: attributes.get(IFLA.mtu)?.readUInt32LE(),
    isUp: (answer.readUInt32LE(8) & IFF_UP) !== 0,
    vlan: info.get(IFLA_INFO.kind)?.equals(text("vlan"))
      ? {
          id: readAttributes(info.get(IFLA_INFO.data)).get(IFLA_VLAN_ID)?.readUInt16LE(),
          parentIndex: attributes.get(IFLA.link)?.readUInt32LE(),
        }
      : undefined,
    // The settings come as an array, and are numbered from 1.
    promotesAddresses: Boolean(ipv4.get(IFLA_INET_CONF)?.readUInt32LE((PROMOTE_SECONDARIES - 1) * 4)),
  };
}

export function setUp({ name, index, isUp }: Link): void {
  if (!isUp) ask({ action: `set ${name} up`, type: RTM.setLink, body: [header(index, IFF_UP)] });
}

/** False if the link had that MTU. */
export function setMtu(link: Link, mtu: number): boolean {
  if (link.mtu === mtu) return false;
  const body = [header(link.index), attribute(IFLA.mtu, u32(mtu))];
  ask({ action: `set the MTU of ${link.name} to ${mtu}`, type: RTM.setLink, body });
  return true;
}

export function setPromotion({ name, index }: Link, isOn: boolean): void {
  const setting = attribute(IFLA_INET_CONF, attribute(PROMOTE_SECONDARIES, u32(Number(isOn))));
  const body = [header(index), attribute(IFLA.familySpec, attribute(ADDRESS_FAMILY[4], setting))];
  ask({ action: `set promote_secondaries on ${name}`, type: RTM.setLink, body });
}

/** The protocol is the kernel's default, 802.1Q, which is also Talos's. */
export function addVlan(name: string, parent: Link, id: number): void {
  const info = [attribute(IFLA_INFO.kind, text("vlan")), attribute(IFLA_INFO.data, attribute(IFLA_VLAN_ID, u16(id)))];
  const body = [
    header(0, IFF_UP),
    attribute(IFLA.name, text(name)),
    attribute(IFLA.link, u32(parent.index)),
    attribute(IFLA.linkInfo, ...info),
  ];
  ask({ action: `add VLAN ${id} to ${parent.name}`, type: RTM.newLink, flags: CREATE_NEW, body });
}

export function removeLink({ name, index }: Link): void {
  askUnless("ENODEV", { action: `remove ${name}`, type: RTM.deleteLink, body: [header(index)] });
}
