import { type Request, readRequest, STATUS, words, writeReply } from "./hgfs-packet.ts";
import { MAX_PACKAGE_BYTES } from "./package.ts";

const MAX_PACKET_BYTES = 63_488;
const SESSION = 1;
const [NEW_SESSION, END_SESSION] = [41, 42];
const [FILE, FOLDER] = [0, 1];
const WRITING_MODES = [1, 2];
/** What an open does with a file that is there, or is not. */
const OPEN = { existing: 0, emptied: 1, create: 2, createNew: 3, createEmptied: 4 };
const APPEND = 1;
const TYPE_AND_SIZE = 3;

/** A reply's body, or the status of an error. */
type Result = Buffer | number;

interface HeldFile {
  readonly path: string;
  bytes: Buffer;
  size: number;
  handle?: number;
}

/**
 * Just enough of a file server for the host to write one file into one imaginary folder. The file is held in memory and
 * cannot be read back. The machine's own files are never touched.
 */
export class HgfsServer {
  #folder: string | undefined;
  #file: HeldFile | undefined;
  #lastHandle = 0;
  readonly #onFault: (fault: string, isFinal: boolean) => void;

  /** By number. The layouts are those of open-vm-tools, lib/include/hgfsProto.h. */
  readonly #operations = new Map<number, (body: Buffer) => Result>([
    [NEW_SESSION, (body) => this.#newSession(body.readUInt32LE(4))],
    [END_SESSION, () => words(0, 0)],
    [0, (body) => this.#open(body, nameAt(body, 9), 0)],
    [14, (body) => this.#open(body.subarray(8), nameAt(body, 64), 4)],
    [24, (body) => this.#open(body.subarray(8), nameAt(body, 64, 12), 12)],
    [2, (body) => this.#write(body, 17, 0)],
    [26, (body) => this.#write(body, 25, 8)],
    [3, (body) => this.#close(body, 0)],
    [27, (body) => this.#close(body, 8)],
    [7, (body) => this.#stat(nameAt(body, 0), [], 45)],
    [
      15,
      (body) => this.#stat(body.readUInt8(0) & 4 ? body.readUInt32LE(8) : nameAt(body, 12), [TYPE_AND_SIZE, 0], 109),
    ],
    [
      31,
      (body) =>
        this.#stat(body.readUInt32LE(20) & 1 ? body.readUInt32LE(28) : nameAt(body, 16, 12), [TYPE_AND_SIZE, 0], 129),
    ],
    // Setting attributes changes nothing that matters.
    [8, () => words()],
    [16, () => words()],
  ]);

  /** `onFault` hears of an unknown operation, which the host may get round, and of a file that is too large. */
  constructor(onFault: (fault: string, isFinal: boolean) => void = () => {}) {
    this.#onFault = onFault;
  }

  /** Drops the file, and allows a new one in `folder`, or none. */
  reset(folder?: string): void {
    this.#folder = folder && normalise(folder);
    this.#file = undefined;
  }

  /** The file that the host wrote, if `path` names it. */
  fileAt(path: string): Buffer | undefined {
    return this.#file?.path === normalise(path) ? this.#file.bytes.subarray(0, this.#file.size) : undefined;
  }

  /** The reply to one packet. Undefined if it has no header, or is about files while none is allowed. */
  answer(packet: Buffer): Buffer | undefined {
    const request = readRequest(packet);
    if (request === undefined) return undefined;
    if (this.#folder === undefined && ![NEW_SESSION, END_SESSION].includes(request.operation)) return undefined;
    const isNew = request.operation === NEW_SESSION && request.session !== undefined;
    return writeReply(isNew ? { ...request, session: BigInt(SESSION) } : request, this.#perform(request));
  }

  #perform({ operation, session, body }: Request): Result {
    const perform = this.#operations.get(operation);
    if (perform === undefined) {
      this.#onFault(`the host used HGFS operation ${operation}, which is not served`, false);
      return STATUS.unsupported;
    }
    if (operation !== NEW_SESSION && session && session !== BigInt(SESSION)) return STATUS.staleSession;
    try {
      return perform(body);
    } catch (error) {
      // A read past the end of the packet.
      if (error instanceof RangeError) return STATUS.protocol;
      throw error;
    }
  }

  #newSession(hostsLargest: number): Result {
    const served = [...this.#operations.keys()].sort((a, b) => a - b);
    const largest = Math.min(hostsLargest || MAX_PACKET_BYTES, MAX_PACKET_BYTES);
    return words(SESSION, 0, served.length, largest, 0, 1, 0, ...served.flatMap((operation) => [operation, 1]));
  }

  #open(modeAndFlags: Buffer, path: string, spare: number): Result {
    const [mode, flags] = [modeAndFlags.readUInt32LE(0) & 3, modeAndFlags.readUInt32LE(4)];
    if (!WRITING_MODES.includes(mode) || path.slice(0, path.lastIndexOf("/")) !== this.#folder) return STATUS.denied;
    if (this.#file === undefined && flags < OPEN.create) return STATUS.noSuchFile;
    if (this.#file !== undefined && (this.#file.path !== path || flags === OPEN.createNew)) return STATUS.denied;
    if (this.#file === undefined || flags === OPEN.emptied || flags === OPEN.createEmptied) {
      this.#file = { path, bytes: Buffer.alloc(0), size: 0 };
    }
    this.#file.handle = ++this.#lastHandle;
    return Buffer.concat([words(this.#file.handle)], 4 + spare);
  }

  #write(body: Buffer, dataStart: number, spare: number): Result {
    const file = this.#file;
    const data = slice(body, dataStart, body.readUInt32LE(13));
    if (file?.handle !== body.readUInt32LE(0)) return STATUS.badHandle;
    const offset = body.readUInt8(4) & APPEND ? file.size : Number(body.readBigUInt64LE(5));
    const end = offset + data.length;
    if (end > MAX_PACKAGE_BYTES) {
      this.#onFault("the package is past the limit of 16 MiB", true);
      return STATUS.full;
    }
    if (end > file.bytes.length) file.bytes = Buffer.concat([file.bytes], Math.min(end * 2, MAX_PACKAGE_BYTES));
    data.copy(file.bytes, offset);
    file.size = Math.max(file.size, end);
    return Buffer.concat([words(data.length)], 4 + spare);
  }

  #close(body: Buffer, spare: number): Result {
    if (this.#file?.handle !== body.readUInt32LE(0)) return STATUS.badHandle;
    this.#file.handle = undefined;
    return Buffer.alloc(spare);
  }

  /** `subject` is a path or a handle. The reply is `mask`, the type and the size, and then zeros up to `length`. */
  #stat(subject: string | number, mask: readonly number[], length: number): Result {
    const file = subject === this.#file?.path || subject === this.#file?.handle ? this.#file : undefined;
    if (file) return Buffer.concat([words(...mask, FILE, file.size)], length);
    if (typeof subject === "number") return STATUS.badHandle;
    const isFolder = subject === "" || `${this.#folder}/`.startsWith(`${subject}/`);
    return isFolder ? Buffer.concat([words(...mask, FOLDER)], length) : STATUS.noSuchFile;
  }
}

function slice(body: Buffer, start: number, length: number): Buffer {
  if (start + length > body.length) throw new RangeError();
  return body.subarray(start, start + length);
}

/** A length, `gap` other bytes, and components joined by NUL. The first is the share, `root`. */
function nameAt(body: Buffer, start: number, gap = 0): string {
  const name = slice(body, start + 4 + gap, body.readUInt32LE(start));
  return normalise(name.toString("latin1", 0, 4096)).replace(/^root(?:\/|$)/, "");
}

function normalise(path: string): string {
  return path.split(/[\0/]/).filter(Boolean).join("/");
}
