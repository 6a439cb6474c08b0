import type { Answer } from "./tclo.ts";

// Numbers are from open-vm-tools, lib/include/vixCommands.h and vixOpenSource.h.
export const VIX_COMMAND = "Vix_1_Relayed_Command";
const MAGIC = 0xd00d0001;
const HEADER_BYTES = 51;
const OPCODE_OFFSET = 23;
const GET_TOOLS_STATE = 62;
const VixError = { unrecognizedCommand: 3025, invalidHeader: 10000 };
const Kind = { integer: 1, text: 2, flag: 3 };
const LINUX = 1;

/** The `VIX_PROPERTY_GUEST_*_ENABLED` flags. Despite the name, open-vm-tools sets one where the operation is off. */
const GUEST_OPERATIONS = Array.from({ length: 29 }, (_, index) => 4540 + index);
const SWITCHED_OFF = Buffer.from([1]);

export interface ToolsState {
  readonly product: string;
  readonly version: string;
  readonly hostName: string;
  readonly osFullName: string;
  readonly osShortName: string;
}

function words(...values: number[]): Buffer {
  return Buffer.from(Uint32Array.from(values).buffer);
}

function property(id: number, kind: number, value: Buffer): Buffer {
  return Buffer.concat([words(id, kind, value.length), value]);
}

function encodeState(state: ToolsState): Buffer {
  const text = (id: number, value: string) => property(id, Kind.text, Buffer.from(`${value}\0`));
  return Buffer.concat([
    text(4503, state.osFullName),
    text(4520, state.osShortName),
    text(4511, state.product),
    text(4500, state.version),
    text(4505, state.hostName),
    property(4501, Kind.integer, words(1)), // this query is supported
    property(4502, Kind.integer, words(LINUX)),
    property(4519, Kind.integer, words(64)), // the word size
    ...GUEST_OPERATIONS.map((id) => property(id, Kind.flag, SWITCHED_OFF)),
  ]);
}

/** Answers the tools-state query, which says that no guest operation exists, and refuses every other VIX request. */
export function answerVix(argument: Buffer, state: ToolsState): Answer {
  const reply = (error: number, body = ""): Answer => ({ ok: true, data: `${error} 0 ${body}\0` });
  // The request's quoted name and a NUL come first.
  const header = argument.subarray(argument.indexOf(0) + 1);
  if (header.length < HEADER_BYTES || header.readUInt32LE() !== MAGIC) return reply(VixError.invalidHeader);
  if (header.readUInt32LE(OPCODE_OFFSET) !== GET_TOOLS_STATE) return reply(VixError.unrecognizedCommand);
  return reply(0, encodeState(state).toString("base64"));
}
