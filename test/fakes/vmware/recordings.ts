import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const FOLDER = join(import.meta.dirname, "../../fixtures/vmware");

export function recordingNames(pattern: RegExp): string[] {
  const names = readdirSync(FOLDER).filter((name) => pattern.test(name));
  if (names.length === 0) throw new Error(`no recording matches ${pattern}`);
  return names;
}

/** A `.jsonl` file gives its rows. */
export function recording(name: string) {
  const text = readFileSync(join(FOLDER, name), "utf8").trimEnd();
  return name.endsWith(".jsonl") ? text.split("\n").map((line) => JSON.parse(line)) : JSON.parse(text);
}

export function bytesOf({ text, hex }: { text?: string; hex?: string }): Buffer {
  return text === undefined ? Buffer.from(hex ?? "", "hex") : Buffer.from(text);
}

/** The guest's first message in a transcript that starts with `prefix`. */
export function recordedMessage(name: string, prefix: string): Buffer {
  const messages = recording(name).flatMap((row) => (row.by === "guest" ? [bytesOf(row)] : []));
  return messages.find((bytes) => bytes.toString("latin1").startsWith(prefix));
}

/** A VIX request as the recordings have it, with no credentials and no body. */
export function vixRequest(opcode: number): Buffer {
  const requests = recording("transcript-backdoor.jsonl").map(bytesOf);
  const request = requests.find((bytes) => bytes.includes("Vix_1_Relayed_Command"));
  request.writeUInt32LE(opcode, request.indexOf(0) + 1 + 23);
  return request;
}

/** The properties in an answer to the tools-state query, by id. */
export function vixProperties(answer: string): Map<number, { kind: number; value: string | number }> {
  const properties = new Map();
  for (let rest = Buffer.from(answer.slice("OK 0 0 ".length, -1), "base64"); rest.length > 0; ) {
    const [id, kind, size] = [0, 4, 8].map((at) => rest.readUInt32LE(at));
    const value = kind === 2 ? rest.toString("utf8", 12, 11 + size) : rest.readUIntLE(12, Math.min(size, 4));
    properties.set(id, { kind, value });
    rest = rest.subarray(12 + size);
  }
  return properties;
}
