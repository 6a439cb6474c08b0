import { execFile } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, realpathSync, renameSync } from "node:fs";
import type { Socket } from "node:net";
import { basename, join } from "node:path";
import { promisify } from "node:util";

const run = promisify(execFile);
const SOURCE = join(import.meta.dirname, "supervisor.c");
const OUTPUT = join(import.meta.dirname, "../../../_out/vmware-host");

/**
 * In the order of `enum kind` in supervisor.c.
 * - `in`, `outs`, `ins` and `cpuid` carry AX, BX, CX, DX, SI, DI and BP both ways. The answer `fault` lets it fault.
 * - The three vsock calls carry the descriptor, the CID and the port. The answer's first word is an errno or 0, and
 *   for `connect` its data is the path of a Unix socket.
 */
const KINDS = ["in", "outs", "ins", "cpuid", "socket", "bind", "connect", "fault"] as const;
const HEADER_BYTES = 40;

export interface Trap {
  kind: (typeof KINDS)[number];
  thread: number;
  words: Uint32Array;
  data: Buffer;
}

async function compile(): Promise<string> {
  if (process.arch !== "x64") throw new Error("the VMware test host runs only on x86-64");
  const path = join(
    OUTPUT,
    `supervisor-${createHash("sha256").update(readFileSync(SOURCE)).digest("hex").slice(0, 12)}`,
  );
  if (!existsSync(path)) {
    // Several test files may be here at once.
    const temporary = `${path}.${randomUUID()}`;
    mkdirSync(OUTPUT, { recursive: true });
    await run("cc", ["-O2", "-Wall", "-Wextra", SOURCE, "-o", temporary]);
    renameSync(temporary, path);
  }
  return path;
}

const disassembled = new Map<string, Promise<string[]>>();

/** Its two bytes also occur inside other instructions, so only a disassembler can tell where a CPUID is. */
async function findCpuid(file: string): Promise<string[]> {
  const { stdout } = await run("objdump", ["-d", "-F", "--no-show-raw-insn", file], { maxBuffer: 2 ** 28 });
  let shift = 0;
  const places = [];
  for (const [, start, offset, address] of stdout.matchAll(/^(\w+) <.*\(File Offset: (\w+)\):$|^ *(\w+):\tcpuid/gm)) {
    if (address) places.push(`${basename(realpathSync(file))}:${(Number.parseInt(address, 16) + shift).toString(16)}`);
    else shift = Number(offset) - Number.parseInt(start, 16);
  }
  return places;
}

/** The command that runs a program under the host on `socketPath`. `files` are those whose CPUID must say VMware. */
export async function supervisorCommand(socketPath: string, files: readonly string[]): Promise<string[]> {
  for (const file of files) if (!disassembled.has(file)) disassembled.set(file, findCpuid(file));
  const [supervisor, ...places] = await Promise.all([compile(), ...files.map((file) => disassembled.get(file))]);
  return [supervisor, socketPath, ...places.flat(), "--"] as string[];
}

/** Serves one supervisor. `answer` changes each trap in place. */
export function serveSupervisor(socket: Socket, answer: (trap: Trap) => void): void {
  let pending = Buffer.alloc(0);
  socket.on("data", (chunk: Buffer) => {
    pending = Buffer.concat([pending, chunk]);
    if (pending.length < HEADER_BYTES || pending.length < HEADER_BYTES + pending.readUInt32LE(8)) return;
    const header = Uint32Array.from({ length: HEADER_BYTES / 4 }, (_, index) => pending.readUInt32LE(index * 4));
    const trap = {
      kind: KINDS[header[0]],
      thread: header[1],
      words: header.subarray(3),
      data: pending.subarray(HEADER_BYTES),
    };
    pending = Buffer.alloc(0);
    answer(trap);
    header[0] = KINDS.indexOf(trap.kind);
    header[2] = trap.data.length;
    socket.write(Buffer.concat([new Uint8Array(header.buffer), trap.data]));
  });
}
