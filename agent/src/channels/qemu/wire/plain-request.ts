import { NO_ARGUMENTS } from "../commands/arguments.ts";
import type { Request } from "./request.ts";

const EXECUTE = '"execute": ?"([a-z-]{1,64})"';
const ID = String.raw`"id": ?([1-9]\d{0,17})`;
const ARGUMENTS = String.raw`"arguments": ?\{(?:${ID})?\}`;
const MEMBERS = `(?:${EXECUTE}(?:, ?${ARGUMENTS})?|${ARGUMENTS}, ?${EXECUTE})(?:, ?${ID})?`;
const PLAIN = new RegExp(String.raw`\{${MEMBERS}\}\r?\n?`, "y");

/**
 * Reads the request at `start` if it is a sync or a command without arguments, written as hosts write them. That is
 * nearly all traffic, and one pattern takes a fraction of the time that the interpreted parser does.
 */
export function readPlainRequest(text: string, start: number): { request: Request; bytes: number } | undefined {
  PLAIN.lastIndex = start;
  const match = PLAIN.exec(text);
  if (match === null) return undefined;
  const name = match[1] ?? match[4] ?? "";
  const syncId = match[2] ?? match[3];
  const given = syncId === undefined ? NO_ARGUMENTS : new Map().set("id", BigInt(syncId));
  const id = match[5] === undefined ? undefined : BigInt(match[5]);
  return { request: { name, arguments: given, id }, bytes: match[0].length };
}
