import { type BackdoorCalls, Instruction } from "./addon.ts";

// Numbers are from open-vm-tools, lib/include/backdoor_def.h.
export const MAGIC = 0x564d5868;
const GET_VERSION = 10;

/** Positions in an array of registers. */
export const AX = 0;
export const BX = 1;
export const CX = 2;
export const DX = 3;
export const SI = 4;
export const DI = 5;
export const BP = 6;
export const REGISTER_COUNT = 7;

/** Both calls fill in the magic and the low half of DX, and leave the host's answer in `registers`. */
export interface Backdoor {
  call(registers: Uint32Array): void;
  transfer(registers: Uint32Array, data: Uint8Array, toHost: boolean): void;
}

/** An instruction, and what it wants in the low half of DX. */
type Form = readonly [instruction: number, selector: number];

interface Forms {
  readonly word: Form;
  readonly toHost: Form;
  readonly toGuest: Form;
}

const PORT: Forms = {
  word: [Instruction.portIn, 0x5658],
  toHost: [Instruction.portOuts, 0x5659],
  toGuest: [Instruction.portIns, 0x5659],
};

function hypercall(instruction: number): Forms {
  return { word: [instruction, 0], toHost: [instruction, 3], toGuest: [instruction, 1] };
}

const HYPERVISOR_LEAF = 0x40000000;
const FEATURES_LEAF = 0x40000010;

function cpuid(calls: BackdoorCalls, leaf: number): Buffer {
  const result = new Uint32Array(4);
  calls.cpuid(leaf, result);
  return Buffer.from(result.buffer);
}

/** x64 only. It is the one safe sign: QEMU answers the backdoor's probe too. */
export function cpuSaysVmware(calls: BackdoorCalls): boolean {
  const virtual = cpuid(calls, 1).readUInt32LE(8) >>> 31 === 1;
  return virtual && cpuid(calls, HYPERVISOR_LEAF).toString("latin1", 4) === "VMwareVMware";
}

function offeredForms(calls: BackdoorCalls): Forms[] {
  if (cpuid(calls, HYPERVISOR_LEAF).readUInt32LE(0) < FEATURES_LEAF) return [PORT];
  const features = cpuid(calls, FEATURES_LEAF).readUInt32LE(8);
  if (features & 2) return [hypercall(Instruction.vmcall), PORT];
  if (features & 1) return [hypercall(Instruction.vmmcall), PORT];
  return [PORT];
}

function address(registers: Uint32Array, selector: number): void {
  registers[AX] = MAGIC;
  registers[DX] = ((registers[DX] ?? 0) & 0xffff0000) | selector;
}

function answers(calls: BackdoorCalls, [instruction, selector]: Form): boolean {
  const registers = new Uint32Array(REGISTER_COUNT);
  registers[BX] = ~MAGIC;
  registers[CX] = GET_VERSION;
  address(registers, selector);
  return calls.trap(instruction, registers, true) !== 0 && registers[AX] !== 0xffffffff && registers[BX] === MAGIC;
}

/**
 * Finds a form that the host answers, or none where the VM's settings shut the backdoor. Call it only on VMware.
 * No I/O privilege is asked for: VMware needs none, and kernel lockdown would deny it.
 */
export function probeBackdoor(calls: BackdoorCalls): Backdoor | undefined {
  const forms = offeredForms(calls).find(({ word }) => answers(calls, word));
  if (forms === undefined) return undefined;
  const [wordInstruction, wordSelector] = forms.word;
  return {
    call(registers) {
      address(registers, wordSelector);
      calls.trap(wordInstruction, registers, false);
    },
    transfer(registers, data, toHost) {
      const [instruction, selector] = toHost ? forms.toHost : forms.toGuest;
      address(registers, selector);
      calls.transfer(instruction, registers, data, toHost);
    },
  };
}
