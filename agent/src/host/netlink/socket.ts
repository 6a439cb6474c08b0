import { closeSync } from "node:fs";
import { getSystemErrorName } from "node:util";
import { AgentError } from "../../model/error.ts";
import { loadSystemCalls } from "../addon.ts";
import { aligned, u16, u32 } from "./message.ts";

// From the kernel's linux/netlink.h.
const HEADER_BYTES = 16;
const [NLMSG_ERROR, NLMSG_DONE] = [2, 3];
const [NLM_F_REQUEST, NLM_F_ACK] = [0x1, 0x4];
export const NLM_F_DUMP = 0x300;
/** NLM_F_CREATE and NLM_F_EXCL: make it, and never replace what is there. */
export const CREATE_NEW = 0x600;

/** The kernel fills no datagram of a dump beyond this. */
const DATAGRAM_BYTES = 32 * 1024;

const MEANINGS: Readonly<Record<string, string>> = {
  EEXIST: "it exists in another form",
  ENETUNREACH: "the gateway cannot be reached",
  EHOSTUNREACH: "the gateway cannot be reached",
  ERANGE: "the value is out of range",
  EINVAL: "the kernel does not accept it",
  EACCES: "IPv6 is switched off on the link",
  ENOTSUP: "the kernel does not support it",
};

/** The kernel said no to one request. */
export class KernelRefusal extends AgentError {
  /** Such as `EEXIST`. */
  readonly errno: string;

  constructor(action: string, errno: string) {
    super("refused", `cannot ${action}: ${MEANINGS[errno] ?? "the kernel refused"} (${errno})`);
    this.errno = errno;
  }
}

export interface Request {
  /** For an error, which begins "cannot ...". */
  readonly action: string;
  readonly type: number;
  readonly flags?: number;
  readonly body: readonly Buffer[];
}

/**
 * Sends one request, and gives the bodies of the answers that `keep` accepts. Nothing waits: the kernel carries a
 * request out within the write, and makes each part of a dump within a read.
 */
export function ask({ action, type, flags = 0, body }: Request, keep = (_answer: Buffer) => true): Buffer[] {
  const system = loadSystemCalls();
  const fd = usable(system.openNetlink());
  try {
    const length = body.reduce((sum, part) => sum + part.length, HEADER_BYTES);
    // With a socket for each request, no sequence number is needed.
    const header = [u32(length), u16(type), u16(NLM_F_REQUEST | NLM_F_ACK | flags), u32(0), u32(0)];
    usable(system.write(fd, Buffer.concat([...header, ...body])));

    const answers: Buffer[] = [];
    const datagram = Buffer.allocUnsafe(DATAGRAM_BYTES);
    for (;;) {
      const end = usable(system.read(fd, datagram));
      for (let at = 0; at < end; at += aligned(datagram.readUInt32LE(at))) {
        const answer = datagram.subarray(at + HEADER_BYTES, at + datagram.readUInt32LE(at));
        const answerType = datagram.readUInt16LE(at + 4);
        if (answerType === NLMSG_ERROR || answerType === NLMSG_DONE) {
          const result = answer.readInt32LE();
          if (result < 0) throw failure(action, getSystemErrorName(result));
          return answers;
        }
        if (keep(answer)) answers.push(Buffer.from(answer));
      }
    }
  } finally {
    closeSync(fd);
  }
}

/** Like `ask`, but gives undefined if the kernel refuses with `errno`. */
export function askUnless(errno: string, request: Request): Buffer[] | undefined {
  try {
    return ask(request);
  } catch (error) {
    if (error instanceof KernelRefusal && error.errno === errno) return undefined;
    throw error;
  }
}

function failure(action: string, errno: string): AgentError {
  return errno === "EPERM"
    ? new AgentError("unsupported", "no right to use netlink: the agent lacks CAP_NET_ADMIN")
    : new KernelRefusal(action, errno);
}

/** The result of a system call on the socket itself. */
function usable(result: number): number {
  if (result >= 0) return result;
  const errno = getSystemErrorName(result);
  throw errno === "EPERM" || errno === "EACCES"
    ? new AgentError("unsupported", `no right to use netlink: ${errno}`)
    : new AgentError("io", `cannot use netlink: ${errno}`);
}
