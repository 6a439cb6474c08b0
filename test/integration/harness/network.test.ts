import assert from "node:assert/strict";
import { readFileSync, readlinkSync } from "node:fs";
import { test } from "node:test";
import { startRig } from "../../rigs/agent.ts";
import { inNewNetwork, OWN_NETWORK } from "../../rigs/new-network.ts";
import { succeed } from "../../rigs/scratch.ts";

/** As when a file is run by itself, and not by `make test`. */
function withoutOwnNetwork(t) {
  const value = process.env[OWN_NETWORK];
  delete process.env[OWN_NETWORK];
  if (value !== undefined) t.after(() => Object.assign(process.env, { [OWN_NETWORK]: value }));
}

const skip = inNewNetwork().length === 0 && !process.env.CI && "no network namespace can be made here";
const ours = readlinkSync("/proc/self/ns/net");

test("an agent is not in the test's network namespace, and may change no link", { skip }, async (t) => {
  withoutOwnNetwork(t);
  const agent = (await startRig({}, t)).startAgent();
  await agent.waitForStatus(({ channels }) => channels.talos.state === "connected");
  const { pid } = agent.process;
  assert.notEqual(readlinkSync(`/proc/${pid}/ns/net`), ours);
  const [, permitted] = /^CapPrm:\s*(\w+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"));
  const NET_ADMIN = 1n << 12n;
  assert.equal(BigInt(`0x${permitted}`) & NET_ADMIN, 0n);
});

test("a file that asks for loopback runs in another namespace, whose only link that is up is lo", { skip }, (t) => {
  withoutOwnNetwork(t);
  const show = `import "${import.meta.resolve("../../rigs/loopback.ts")}";
    console.log(fs.readlinkSync("/proc/self/ns/net"), Object.keys(os.networkInterfaces()).join());`;
  const [namespace, links] = succeed([process.execPath, "--eval", show]).split(" ");
  assert.notEqual(namespace, ours);
  assert.equal(links, "lo");
});
