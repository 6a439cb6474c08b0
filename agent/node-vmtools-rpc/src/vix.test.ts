import assert from "node:assert/strict";
import { test } from "node:test";
import { recordedMessage, vixProperties, vixRequest } from "../../../test/fakes/vmware/recordings.ts";
import { answerVix, VIX_COMMAND } from "./index.ts";

const real = vixProperties(recordedMessage("transcript-backdoor.jsonl", "OK 0 0 ").toString());
const [osFullName, osShortName, product, version, hostName] = [4503, 4520, 4511, 4500, 4505].map(
  (id) => real.get(id).value,
);
const ask = (request) => {
  const state = { osFullName, osShortName, product, version, hostName };
  const { ok, data } = answerVix(request.subarray(VIX_COMMAND.length + 1), state);
  return `${ok ? "OK" : "ERROR"} ${data}`;
};

test("the tools state has vmtoolsd's properties, with every guest operation switched off", () => {
  const ours = vixProperties(ask(vixRequest(62)));
  const operations = [...real.keys()].filter((id) => id >= 4540 && id <= 4568);
  assert.ok(operations.length > 20);
  // In the recording every operation is on.
  for (const id of operations) assert.deepEqual([real.get(id).value, ours.get(id)], [0, { kind: 3, value: 1 }]);
  for (const id of [4500, 4501, 4502, 4503, 4505, 4511, 4519, 4520]) assert.deepEqual(ours.get(id), real.get(id));
});

test("every other opcode is refused as vmtoolsd refuses an unknown one", () => {
  const refusal = recordedMessage("transcript-backdoor.jsonl", "OK 3025").toString();
  for (let opcode = 0; opcode < 256; opcode++) if (opcode !== 62) assert.equal(ask(vixRequest(opcode)), refusal);
  assert.equal(ask(vixRequest(62).subarray(0, -1)), "OK 10000 0 \0");
});
