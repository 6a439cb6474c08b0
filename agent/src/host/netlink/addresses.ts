import { broadcastOf, type Cidr, familyOf, ipOf, prefixOf } from "../../model/address.ts";
import { type Link, setPromotion } from "./links.ts";
import { ADDRESS_FAMILY, attribute, ipBytes, readAttributes, u32 } from "./message.ts";
import { ask, askUnless, CREATE_NEW, KernelRefusal, NLM_F_DUMP } from "./socket.ts";

// From the kernel's linux/rtnetlink.h and if_addr.h.
const RTM = { newAddress: 20, deleteAddress: 21, getAddress: 22 };
const IFA = { address: 1, local: 2, broadcast: 4 };
const IFA_F_PERMANENT = 0x80;
const SCOPE_GLOBAL = 0;
const HEADER_BYTES = 8;

/** Talos deletes an address and adds it again unless it has the flags and scope that Talos would give it. */
function describe(link: Link, address: Cidr): Buffer[] {
  const [family, prefix, ip] = [familyOf(address), prefixOf(address), ipBytes(ipOf(address))];
  const broadcast = broadcastOf(address);
  return [
    Buffer.of(ADDRESS_FAMILY[family], prefix, IFA_F_PERMANENT, SCOPE_GLOBAL),
    u32(link.index),
    attribute(IFA.address, ip),
    attribute(IFA.local, ip),
    ...(broadcast ? [attribute(IFA.broadcast, ipBytes(broadcast))] : []),
  ];
}

/** False if the link had the address. */
export function addAddress(link: Link, address: Cidr): boolean {
  const action = `add ${address} to ${link.name}`;
  const body = describe(link, address);
  if (askUnless("EEXIST", { action, type: RTM.newAddress, flags: CREATE_NEW, body })) return true;
  // A link takes an IPv6 address once, whatever its prefix length.
  if (familyOf(address) === 6 && !hasIpv6Address(link, address)) throw new KernelRefusal(action, "EEXIST");
  return false;
}

export function removeAddress(link: Link, address: Cidr): void {
  // With a subnet's first IPv4 address the kernel would delete the later ones and their routes, whoever added them.
  const mustPromote = familyOf(address) === 4 && !link.promotesAddresses;
  if (mustPromote) setPromotion(link, true);
  try {
    const action = `remove ${address} from ${link.name}`;
    askUnless("EADDRNOTAVAIL", { action, type: RTM.deleteAddress, body: describe(link, address) });
  } finally {
    if (mustPromote) setPromotion(link, false);
  }
}

function hasIpv6Address(link: Link, address: Cidr): boolean {
  const ip = ipBytes(ipOf(address));
  const body = [Buffer.of(ADDRESS_FAMILY[6], 0, 0, 0), u32(0)];
  const isIt = (answer: Buffer) =>
    answer[1] === prefixOf(address) &&
    answer.readUInt32LE(4) === link.index &&
    readAttributes(answer.subarray(HEADER_BYTES)).get(IFA.address)?.equals(ip) === true;
  return ask({ action: "list addresses", type: RTM.getAddress, flags: NLM_F_DUMP, body }, isIt).length > 0;
}
