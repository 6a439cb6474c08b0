import assert from "node:assert/strict";
import { numbers } from "../../generators/packages.ts";
import type { Vmx } from "./vmx.ts";

// The host's side of a guest customization. It shares no code with the guest's.

type Ask = (command: string | Buffer) => Promise<string>;

/** `version` picks among the three generations of each operation. */
export interface Dialect {
  header: "old" | "new";
  version: 1 | 2 | 3;
}

export const DIALECTS: Dialect[] = ["old", "new"].flatMap((header) =>
  [1, 2, 3].map((version) => ({ header, version })),
);

const [u32, u64] = [4, 8].map((width) => numbers.bind(undefined, width));
const zeros = (length: number) => Buffer.alloc(length);
const [WRITE_ONLY, CREATE_EMPTY] = [1, 4];

/** The requests for one path, as [operation, body]. */
export function hgfsRequests(version: Dialect["version"], path: string) {
  const parts = Buffer.from(["root", ...path.split("/").filter(Boolean)].join("\0"));
  const name = Buffer.concat([u32(parts.length), zeros(version === 3 ? 12 : 0), parts, zeros(1)]);
  const pick = (...forms) => {
    const [operation, ...body] = forms[Math.min(version, forms.length) - 1];
    return [operation, Buffer.concat(body)] as [number, Buffer];
  };
  return {
    open(mode = WRITE_ONLY, flags = CREATE_EMPTY) {
      // The mask: mode, flags, the owner's permissions and the name.
      const later = [u64(0x80b), u32(mode, flags), Buffer.from([0, 6]), zeros(46), name];
      return pick([0, u32(mode, flags), Buffer.from([6]), name], [14, ...later], [24, ...later, zeros(8)]);
    },
    write(handle: number, offset: number, data: Buffer) {
      const head = [u32(handle), zeros(1), u64(offset), u32(data.length)];
      return pick([2, ...head, data], [2, ...head, data], [26, ...head, zeros(8), data]);
    },
    close: (handle: number) => pick([3, u32(handle)], [3, u32(handle)], [27, u32(handle), zeros(8)]),
    stat: () => pick([7, name], [15, zeros(12), name], [31, zeros(16), name]),
  };
}

export function hgfsPacket(header: Dialect["header"], operation: number, body: Buffer, session = zeros(8)): Buffer {
  if (header === "old") return Buffer.concat([u32(7, operation), body]);
  const rest = Buffer.concat([zeros(operation < 24 ? 8 : 0), body]);
  return Buffer.concat([u32(1, 255, 52 + rest.length, 52, 7, operation, 0, 1, 0), session, zeros(8), rest]);
}

/** Gives a function that sends one request and takes its reply apart. */
export async function connectHgfs(ask: Ask, header: Dialect["header"]) {
  let session: Buffer | undefined;
  async function call(operation: number, body: Buffer = zeros(0)) {
    const answer = await ask(Buffer.concat([Buffer.from("f "), hgfsPacket(header, operation, body, session)]));
    assert.match(answer, /^OK /);
    const reply = Buffer.from(answer.slice(3), "latin1");
    if (header === "old") {
      assert.equal(reply.readUInt32LE(0), 7);
      return { status: reply.readUInt32LE(4), body: reply.subarray(8) };
    }
    const words = [4, 8, 16, 20, 28].map((at) => reply.readUInt32LE(at));
    assert.deepEqual(words, [255, reply.length, 7, operation, 2]);
    return { status: reply.readUInt32LE(24), body: reply.subarray(operation < 24 ? 60 : 52) };
  }
  if (header === "new") session = (await call(41, u32(0, 63_488, 0, 0, 0, 0, 0, 0))).body.subarray(0, 8);
  return call;
}

/** Sends a package as ESXi is thought to. Gives each step's status and length, and the answer to `deploy`. */
export async function sendPackage(ask: Ask, bytes: Buffer, { header, version }: Dialect = DIALECTS[5]) {
  const folder = /^OK (\/.*\/)\0?$/.exec(await ask("deployPkg.begin"))[1];
  const path = `${folder}imcf-abc123`;
  const call = await connectHgfs(ask, header);
  const requests = hgfsRequests(version, path);
  const steps = [];
  async function step(name: string, request: [number, Buffer]) {
    const { status, body } = await call(...request);
    steps.push(`${name}: status ${status}, ${body.length} bytes`);
    return status === 0 ? body : undefined;
  }
  /** The type, and for a file the size. */
  async function stat(name: string, request: [number, Buffer]) {
    const attributes = (await step(name, request))?.subarray(version === 1 ? 0 : 8);
    if (attributes) steps.push(attributes.readUInt32LE(0) === 1 ? "a folder" : `${attributes.readUInt32LE(4)} bytes`);
  }
  await stat("stat of the folder", hgfsRequests(version, folder).stat());
  await stat("stat before", requests.stat());
  const handle = (await step("open", requests.open())).readUInt32LE(0);
  const size = header === "old" ? 6000 : 60_000;
  for (let at = 0; at < bytes.length; at += size) {
    if (!(await step("write", requests.write(handle, at, bytes.subarray(at, at + size))))) return { steps };
  }
  await step("close", requests.close(handle));
  await stat("stat after", requests.stat());
  if (header === "new") await step("end of session", [42, zeros(8)]);
  return { steps, answer: await ask(`deployPkg.deploy ${path}`) };
}

/** The guest's updates from position `since` of the log, as `STATE CODE@TEXT` without the name of its log. */
export function deployStates(host: Vmx, since = 0): string[] {
  return host
    .requests("deployPkg.update.state ", since)
    .map((text) => text.slice(23).replace(/ [^ @]*[a-z](?=@|$)/, ""));
}
