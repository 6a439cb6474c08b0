import type { Addon } from "../../../agent/node-vmtools-rpc/src/addon.ts";
import { pause } from "../../../agent/node-vmtools-rpc/src/clock.ts";
import { createVmtools } from "../../../agent/node-vmtools-rpc/src/vmtools.ts";
import { VirtualClock } from "../virtual-clock.ts";
import { BackdoorHost } from "./backdoor.ts";
import type { Trap } from "./supervisor.ts";
import { Vmx, type VmxOptions } from "./vmx.ts";
import { VsockHost } from "./vsock.ts";

const [EAGAIN, EPIPE] = [-11, -32];
const NOTHING = Buffer.alloc(0);

interface Socket {
  unread: Buffer;
  ended?: boolean;
  peer?: ReturnType<VsockHost["accept"]>;
  /** Ends an idle wait. */
  woken?: AbortController;
}

/** The library joined straight to the host, on a virtual clock. Only the addon is left out; a test may replace its calls. */
export function inProcess(options?: VmxOptions) {
  const host = new Vmx(options);
  const backdoor = new BackdoorHost(host);
  const vsock = new VsockHost(host);
  const sockets = new Map<number, Socket>();
  let lastDescriptor = 2;

  function call(kind: Trap["kind"], ...words: number[]): number {
    const trap = { kind, thread: 0, words: Uint32Array.from(words), data: NOTHING };
    vsock.answer(trap);
    return 0 - trap.words[0];
  }

  function instruction(kind: Trap["kind"], words: Uint32Array, data: Uint8Array = NOTHING): number {
    const trap = { kind, thread: 0, words, data: Buffer.from(kind === "outs" ? data : NOTHING) };
    if (kind !== "in") words[2] = data.length;
    backdoor.answer(trap);
    data.set(trap.data);
    return Number(trap.kind !== "fault");
  }

  const addon: Addon = {
    cpuid(leaf, result) {
      result.set([leaf, 0, 2 ** 31, 0]);
      if (leaf !== 1) backdoor.cpuid(result);
    },
    trap: (_instruction, words) => instruction("in", words),
    transfer: (_instruction, words, data, toHost) => instruction(toHost ? "outs" : "ins", words, data),
    vsockOpen() {
      const errno = call("socket", 0);
      if (errno === 0) sockets.set(++lastDescriptor, { unread: NOTHING });
      return errno || lastDescriptor;
    },
    vsockBind: (fd, port) => call("bind", fd, 0, port),
    vsockConnect(fd, cid, port) {
      const socket = sockets.get(fd);
      const errno = call("connect", fd, cid, port);
      const wake = (change) => Object.assign(socket, change).woken?.abort();
      const write = (bytes) => wake({ unread: Buffer.concat([socket.unread, bytes]) });
      if (errno === 0) socket.peer = vsock.accept(port, write, () => wake({ ended: true }));
      return errno;
    },
    vsockWait: () => 1,
    async vsockIdle(fd, beat, firstMs) {
      const socket = sockets.get(fd);
      let beats = 0;
      for (; beats < 30 && socket.unread.length === 0 && !socket.ended; beats++) {
        socket.woken = new AbortController();
        await pause(clock, beats ? 1000 : firstMs, socket.woken.signal);
        if (socket.woken.signal.aborted) break;
        addon.vsockSend(fd, beat);
      }
      return beats;
    },
    vsockShutdown(fd) {
      sockets.get(fd).peer.close();
      return 0;
    },
    vsockError: () => 0,
    vsockSend(fd, data) {
      if (sockets.get(fd).ended) return EPIPE;
      sockets.get(fd).peer.feed(data);
      return data.length;
    },
    vsockReceive(fd, data) {
      const socket = sockets.get(fd);
      const count = socket.unread.copy(data);
      socket.unread = socket.unread.subarray(count);
      return count || (socket.ended ? 0 : EAGAIN);
    },
    vsockClose(fd) {
      sockets.get(fd).peer?.close();
      sockets.delete(fd);
      return 0;
    },
  };
  const clock = new VirtualClock();
  return { host, backdoor, vsock, sockets, addon, clock, tools: createVmtools(addon, clock) };
}
