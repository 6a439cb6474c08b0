import { VmtoolsError } from "./error.ts";

/** On arm64 the three port forms stand for its trap, and the other two do not exist. */
export const Instruction = { portIn: 0, portOuts: 1, portIns: 2, vmcall: 3, vmmcall: 4 } as const;

export interface BackdoorCalls {
  /** Fills `result` with EAX, EBX, ECX and EDX. */
  cpuid(leaf: number, result: Uint32Array): void;
  /** Runs one instruction on `registers`, in place. Returns 0 if it was `guarded` and faulted. */
  trap(instruction: number, registers: Uint32Array, guarded: boolean): number;
  /** Like `trap`, with the length of `data` in CX and its address in SI (to the host) or DI. */
  transfer(instruction: number, registers: Uint32Array, data: Uint8Array, toHost: boolean): number;
}

/** System calls on a non-blocking socket. A negative result is an errno. */
export interface VsockCalls {
  vsockOpen(): number;
  vsockBind(fd: number, port: number): number;
  vsockConnect(fd: number, cid: number, port: number): number;
  /** Blocks for at most `ms`. Positive if the socket is ready or has failed. */
  vsockWait(fd: number, writable: boolean, ms: number): number;
  vsockError(fd: number): number;
  vsockSend(fd: number, data: Uint8Array): number;
  vsockReceive(fd: number, data: Uint8Array): number;
  /**
   * Waits on Node's thread pool until the socket is readable, for half a minute at most. It sends `beat` after
   * `firstMs` and then each second, and gives how many it sent. The socket must stay open until then.
   */
  vsockIdle(fd: number, beat: Uint8Array, firstMs: number): Promise<number>;
  /** Ends the connection, and with it a `vsockIdle`. */
  vsockShutdown(fd: number): number;
  vsockClose(fd: number): number;
}

export type Addon = BackdoorCalls & VsockCalls;

export function loadAddon(path: string): Addon {
  const module = { exports: {} };
  try {
    process.dlopen(module, path);
  } catch (error) {
    throw new VmtoolsError("unsupported", `cannot load the addon ${path}`, error);
  }
  return module.exports as Addon;
}
