import type { Received } from "../wire/json.ts";
import { excerpt, ProtocolError } from "../wire/protocol-error.ts";

/** A command's arguments. The readers throw qemu-ga's errors, and give undefined for one that is absent. */
export type Arguments = ReadonlyMap<string, Received>;

export const NO_ARGUMENTS: Arguments = new Map();

export function wrongType(name: string, expected: string): ProtocolError {
  return new ProtocolError(`Invalid parameter type for '${name}', expected: ${expected}`);
}

export function missing(name: string): never {
  throw new ProtocolError(`Parameter '${name}' is missing`);
}

export function rejectUnexpected(given: Arguments, known: readonly string[] = []): void {
  for (const name of given.keys()) {
    if (!known.includes(name)) throw new ProtocolError(`Parameter '${excerpt(name)}' is unexpected`);
  }
}

export function readInteger(given: Arguments, name: string): bigint | undefined {
  const value = given.get(name);
  if (value === undefined || (typeof value === "bigint" && BigInt.asIntN(64, value) === value)) return value;
  throw wrongType(name, "integer");
}

export function readString(given: Arguments, name: string): string | undefined {
  const value = given.get(name);
  if (value === undefined || typeof value === "string") return value;
  throw wrongType(name, "string");
}

export function readStrings(given: Arguments, name: string): string[] | undefined {
  const value = given.get(name);
  if (value === undefined) return undefined;
  if (!Array.isArray(value)) throw wrongType(name, "array");
  return value.map((item, index) => {
    if (typeof item !== "string") throw wrongType(`${name}[${index}]`, "string");
    return item;
  });
}
