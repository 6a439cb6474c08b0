/** The 4 or 16 bytes of an address in text form. A zone such as `%eth0` is dropped. */
export function ipBytes(text: string): Uint8Array {
  const bytes = text.includes(":") ? ipv6Bytes(text.replace(/%.*/, "")) : ipv4Bytes(text);
  if (bytes === undefined) throw new TypeError(`not an IP address: ${JSON.stringify(text)}`);
  return Uint8Array.from(bytes);
}

// net.isIP would do the checking, but compiling its IPv6 pattern takes milliseconds.
function ipv4Bytes(text: string): number[] | undefined {
  const bytes = text.split(".").map(Number);
  return /^\d{1,3}(?:\.\d{1,3}){3}$/.test(text) && bytes.every((byte) => byte < 256) ? bytes : undefined;
}

function groupBytes(group: string): number[] {
  if (!/^[\da-f]{1,4}$/i.test(group)) return ipv4Bytes(group) ?? [Number.NaN];
  const value = Number.parseInt(group, 16);
  return [value >> 8, value & 0xff];
}

function ipv6Bytes(text: string): number[] | undefined {
  const [head = [], tail, extra] = text.split("::").map((half) => (half ? half.split(":").flatMap(groupBytes) : []));
  const gap = 16 - head.length - (tail?.length ?? 0);
  const dotsBeforeEnd = /\..*:/.test(text);
  if (dotsBeforeEnd || extra !== undefined || (tail === undefined ? gap !== 0 : gap < 2)) return undefined;
  const bytes = [...head, ...new Array<number>(gap).fill(0), ...(tail ?? [])];
  return bytes.some(Number.isNaN) ? undefined : bytes;
}
