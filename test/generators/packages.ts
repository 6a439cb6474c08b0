import { deflateRawSync } from "node:zlib";

// Customization packages, for tests that have no gcab. test/e2e/vmware-customization.test.ts uses gcab's cabinets.

/** Little-endian numbers of one width. */
export function numbers(width: number, ...values: number[]): Buffer {
  const bytes = Buffer.alloc(values.length * width);
  for (const [index, value] of values.entries()) bytes.writeUIntLE(value, index * width, Math.min(width, 6));
  return bytes;
}

/** One folder, in blocks without checksums. Method 1 is MSZIP. */
export function cabinetOf(files: Record<string, string | Buffer>, method = 1): Buffer {
  const contents = Object.values(files).map((content) => Buffer.from(content));
  let offset = 0;
  const table = Buffer.concat(
    Object.keys(files).flatMap((name, index) => {
      offset += contents[index].length;
      const place = numbers(4, contents[index].length, offset - contents[index].length);
      return [place, Buffer.alloc(8), Buffer.from(`${name}\0`)];
    }),
  );
  const data = Buffer.concat(contents);
  const blocks = [];
  for (let at = 0; at < data.length; at += 32_768) {
    const plain = data.subarray(at, at + 32_768);
    const history = at > 0 ? { dictionary: data.subarray(at - 32_768, at) } : {};
    const packed = method === 1 ? Buffer.concat([Buffer.from("CK"), deflateRawSync(plain, history)]) : plain;
    blocks.push(Buffer.concat([numbers(4, 0), numbers(2, packed.length, plain.length), packed]));
  }
  const body = Buffer.concat([numbers(4, 44 + table.length), numbers(2, blocks.length, method), table, ...blocks]);
  const sizes = numbers(4, 0, 36 + body.length, 0, 44, 0);
  return Buffer.concat([Buffer.from("MSCF"), sizes, numbers(2, 0x103, 1, contents.length, 0, 0, 0), body]);
}

/** The header asks for no reboot, and for a command that does nothing. */
export function packageAround(payload: Buffer, type = 0): Buffer {
  const header = Buffer.alloc(512);
  header.write("VMWAREDEPLOYPKG_");
  header.set([1, 0, type, 1], 16);
  numbers(8, 512 + payload.length, 512, payload.length).copy(header, 24);
  header.write("/bin/true x", 56);
  return Buffer.concat([header, payload]);
}

/** `settings` is the text of cust.cfg. */
export function packageOf(settings: string, others: Record<string, string | Buffer> = {}): Buffer {
  return packageAround(cabinetOf({ "nics.txt": "4000", "cust.cfg": settings, ...others }));
}

export const PASSWORD = "c2VjcmV0LXBhc3N3b3Jk";

/** As vCenter writes it for one static NIC. */
export function custCfg({ name = "cp-1", mac = "00:50:56:aa:00:01", address = "192.0.2.20", more = "" } = {}): string {
  return `[NETWORK]
NETWORKING = yes
BOOTPROTO = dhcp
HOSTNAME = ${name}
DOMAINNAME = example.com

[NIC-CONFIG]
NICS = NIC1

[NIC1]
MACADDR = ${mac}
ONBOOT = yes
IPv4_MODE = BACKWARDS_COMPATIBLE
BOOTPROTO = static
IPADDR = ${address}
NETMASK = 255.255.255.0
GATEWAY = 192.0.2.1

[DNS]
DNSFROMDHCP=no
SUFFIX|1 = example.com
NAMESERVER|1 = 192.0.2.53

[DATETIME]
TIMEZONE = Etc/UTC
UTC = yes
${more}`;
}
