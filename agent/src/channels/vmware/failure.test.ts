import assert from "node:assert/strict";
import { test } from "node:test";
import { getGuestinfo, VmtoolsError } from "node-vmtools-rpc";
import { toAgentError } from "./failure.ts";

test("a failed read names its key once, whether the host refused or was silent", async () => {
  const messageOf = (request) =>
    getGuestinfo({ request }, "metadata").catch((error) => toAgentError(error, "guestinfo.metadata").message);
  assert.equal(
    await messageOf(async () => ({ ok: false, data: Buffer.from("Denied") })),
    "the host refused to read guestinfo.metadata: Denied",
  );
  assert.equal(
    await messageOf(() => Promise.reject(new VmtoolsError("timeout", "no reply"))),
    "guestinfo.metadata: no reply",
  );
});
