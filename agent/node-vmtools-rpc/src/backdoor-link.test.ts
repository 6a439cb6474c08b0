import assert from "node:assert/strict";
import { test } from "node:test";
import { inProcess } from "../../../test/fakes/vmware/in-process.ts";
import { recording, recordingNames } from "../../../test/fakes/vmware/recordings.ts";
import { Instruction } from "./addon.ts";
import { probeBackdoor } from "./backdoor.ts";
import { BackdoorLink } from "./backdoor-link.ts";
import { systemClock } from "./clock.ts";
import { getGuestinfo, setGuestinfo } from "./guestinfo.ts";

const NAMES = ["ax", "bx", "cx", "dx", "si", "di", "bp"];
/** The registers that each step reads. The others hold leftovers, or a buffer's address. */
const READ = {
  getversion: "ax bx cx dx",
  open: "ax bx cx dx",
  recvsize: "ax cx dx si di",
  close: "ax cx dx si di",
  outs: "ax bx cx dx di bp",
  ins: "ax bx cx dx si bp",
};

/** Plays the recorded host, and demands the recorded guest's registers and data. */
function replayer(frames) {
  const play = (instruction, registers, data?) => {
    const frame = frames.shift();
    assert.equal(
      instruction,
      { outs: Instruction.portOuts, ins: Instruction.portIns }[frame.step] ?? Instruction.portIn,
    );
    if (data) registers[2] = data.length;
    for (const name of (READ[frame.step] ?? "ax bx cx dx si di").split(" ")) {
      const value = registers[NAMES.indexOf(name)].toString(16).padStart(8, "0");
      assert.equal(value, frame.guest[name], `${name} at ${frame.step}`);
    }
    if (frame.step === "outs") assert.equal(Buffer.from(data).toString("hex"), frame.data);
    if (frame.step === "ins" && frame.data) data.set(Buffer.from(frame.data, "hex"));
    registers.set(Object.values(frame.host).map((hex) => Number.parseInt(hex, 16)));
    return 1;
  };
  return { cpuid() {}, trap: (instruction, registers) => play(instruction, registers), transfer: play };
}

for (const name of recordingNames(/^registers-/)) {
  test(`${name} replays`, async () => {
    // vmware-rpctool asks for the version twice.
    const [{ request, stdout, stderr }, probe, , ...steps] = recording(name);
    const frames = [probe, ...steps];
    const link = new BackdoorLink(probeBackdoor(replayer(frames)), systemClock, "rpci");
    const reply = link.send(Buffer.from(request)).then(() => link.receive(true));
    if (stderr.includes("Unable to send")) await assert.rejects(reply, { code: "lost" });
    else assert.equal(`${await reply}\n`, stdout ? `1 ${stdout}` : `0 ${stderr}`);
    link.close();
    assert.deepEqual(frames, []);
  });
}

for (const [highBandwidth, steps] of [
  [true, ["open", "sendsize", "outs", "recvsize", "ins", "recvstatus", "close"]],
  [false, ["open", "sendsize", "sendpayload", "recvsize", "recvpayload", "recvstatus", "close"]],
]) {
  test(`a request survives a checkpoint at each step, high bandwidth ${highBandwidth}`, async () => {
    for (const checkpoints of [...steps.map((step) => [step, step]), steps]) {
      const { tools, backdoor } = inProcess({ highBandwidth, guestinfo: { x: "hello" } });
      backdoor.checkpoints.push(...checkpoints);
      assert.equal(String(await getGuestinfo(tools, "x")), "hello", checkpoints.join());
      assert.deepEqual([backdoor.checkpoints, backdoor.openChannels], [[], 0]);
    }
  });

  test(`values of every length come back whole, high bandwidth ${highBandwidth}`, async () => {
    const { tools } = inProcess({ highBandwidth });
    for (const length of [0, 1, 2, 3, 4, 5, 1023, 1024, 1025, 65_000]) {
      const value = "é".repeat(length >> 1) + "x".repeat(length & 1);
      await setGuestinfo(tools, "x", value);
      assert.equal(String(await getGuestinfo(tools, "x")), value);
    }
  });
}

test("endless checkpoints end in an error and leave no channel open", async () => {
  const { tools, backdoor } = inProcess();
  backdoor.checkpoints.push(...Array(1000).fill("outs"));
  await assert.rejects(tools.request("x"), { code: "lost", message: /checkpoints interrupted/ });
  assert.equal(backdoor.openChannels, 0);
});
