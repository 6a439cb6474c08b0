import assert from "node:assert/strict";
import { test } from "node:test";
import { Instruction } from "./addon.ts";
import { BX, cpuSaysVmware, DX, MAGIC, probeBackdoor } from "./backdoor.ts";

/** A CPU on which only the `working` instructions reach a host. `seen` gets each instruction with the low half of DX. */
function cpu({ vendor = "VMwareVMware", virtual = true, top = 0x40000010, features = 0, working = [], seen = [] }) {
  const trap = (instruction, registers) => {
    seen.push([instruction, registers[DX] & 0xffff]);
    if (working.includes(instruction)) registers.set([6, MAGIC]);
    return Number(working.includes(instruction));
  };
  const cpuid = (leaf, result) => {
    if (leaf === 1) result[2] = virtual ? 2 ** 31 : 0;
    if (leaf === 0x40000010) result[2] = features;
    if (leaf === 0x40000000) result.set([top, ...new Uint32Array(Uint8Array.from(Buffer.from(vendor)).buffer)]);
  };
  return { cpuid, trap, transfer: trap };
}

test("only CPUID's word makes a VMware guest", () => {
  assert.equal(cpuSaysVmware(cpu({})), true);
  assert.equal(cpuSaysVmware(cpu({ virtual: false })), false);
  for (const vendor of ["KVMKVMKVM\0\0\0", "TCGTCGTCGTCG", "Microsoft Hv", "XenVMMXenVMM"]) {
    assert.equal(cpuSaysVmware(cpu({ vendor })), false);
  }
});

const { portIn, portOuts, portIns, vmcall, vmmcall } = Instruction;
const PORT = [portIn, 0x5658, portOuts, 0x5659, portIns, 0x5659];
for (const [name, options, expected] of [
  ["no hypercall is offered", {}, PORT],
  ["the feature leaf is out of range", { top: 0x40000001, features: 3 }, PORT],
  ["both hypercalls are offered", { features: 3 }, [vmcall, 0, vmcall, 3, vmcall, 1]],
  ["vmmcall is offered", { features: 1 }, [vmmcall, 0, vmmcall, 3, vmmcall, 1]],
  ["vmcall is offered and faults", { features: 2, working: [portIn] }, PORT],
]) {
  test(`the instruction where ${name}`, () => {
    const seen = [];
    const backdoor = probeBackdoor(cpu({ working: [portIn, vmcall, vmmcall], ...options, seen }));
    seen.length = 0;
    backdoor.call(new Uint32Array(7));
    for (const toHost of [true, false]) backdoor.transfer(new Uint32Array(7), new Uint8Array(1), toHost);
    assert.deepEqual(seen.flat(), expected);
  });
}

test("a port that faults, or that nothing answers, is no backdoor", () => {
  assert.equal(probeBackdoor(cpu({})), undefined);
  const floating = (_instruction, registers) => registers.fill(0xffffffff, 0, BX).length;
  assert.equal(probeBackdoor({ ...cpu({}), trap: floating }), undefined);
});
