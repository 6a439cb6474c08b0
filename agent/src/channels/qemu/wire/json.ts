/** JSON text that is sent as it is: a reply encoded earlier, or a number from the host that is no 64-bit integer. */
export class Encoded {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** A value from the host. Integers are exact, and a Map gives no special meaning to a key such as `__proto__`. */
export type Received = string | boolean | null | bigint | Encoded | Received[] | Map<string, Received>;

/** A value for the host. Members that are undefined are left out. */
export type Json = Received | number | readonly Json[] | { readonly [key: string]: Json | undefined };

/** One line of ASCII, spaced as qemu-ga spaces it. */
export function encode(value: Json): string {
  if (typeof value === "string") return encodeString(value);
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof Encoded) return value.text;
  if (Array.isArray(value)) return `[${value.map(encode).join(", ")}]`;
  const members: string[] = [];
  for (const [key, member] of value instanceof Map ? value : Object.entries(value)) {
    if (member !== undefined) members.push(`${encodeString(key)}: ${encode(member)}`);
  }
  return `{${members.join(", ")}}`;
}

function encodeString(text: string): string {
  return JSON.stringify(text).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`,
  );
}
