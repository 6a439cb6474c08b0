import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig, settingsDocument } from "../../../test/fakes/machined/configs.ts";
import { DEFAULT_MAC } from "../../../test/fakes/machined/options.ts";
import { loopsOnNode } from "../../../test/rigs/loops.ts";
import { disc, diskOf, IP, joined, OTHER_MAC, SECOND_LEASE, STATIC } from "../../../test/rigs/members.ts";

// A member whose node IP is not on record yet gets no address that could take its place.

/** Loads the config after `configMs`, shows Talos's choice of a node IP 4 s after that, and starts the kubelet. */
async function bootWithLateNodeIp({ node, clock, settle }, configMs) {
  await clock.advance(configMs);
  const release = node.store.nodeIp.holdEvents();
  node.acquireConfig();
  await clock.advance(4000);
  release();
  await settle();
  node.finishBoot();
  await settle();
  return node;
}

for (const platform of ["metal", "nocloud"]) {
  const withLease = (name, mac, ip) => ({ name, mac, lease: { address: `${ip}/24` } });
  const network = 'interfaces: [{interface: eth0, dhcp: false}, {interface: eth1, addresses: ["203.0.113.7/24"]}]';
  const [first, second] = SECOND_LEASE.map(({ name, mac }) => ({ name, mac }));
  for (const [what, stateConfig, nics, nodeIp] of [
    ["a lease", baseConfig(), [withLease("eth0", DEFAULT_MAC, "192.0.2.100")], "192.0.2.100"],
    ["the user's address", baseConfig({ network }), [first, second], "203.0.113.7"],
  ]) {
    test(`on ${platform}, an adopted node keeps ${what} as its node IP though Talos shows that choice late`, async (t) => {
      const node = await bootWithLateNodeIp(
        loopsOnNode(t, { stateConfig, platform, nics, holdConfig: true }, disc()),
        3000,
      );
      assert.equal(node.nodeIp, nodeIp);
      assert.ok(node.addresses().includes(`${IP}/24`));
    });
  }

  test(`on ${platform}, an adopted node whose config loads late keeps its own node IP`, async (t) => {
    const options = { stateConfig: baseConfig({ network }), platform, nics: [first, second], holdConfig: true };
    const { node, clock, settle, lines } = loopsOnNode(t, options, disc());
    await clock.advance(15_000);
    assert.deepEqual(node.addresses(), [`${IP}/24`]);
    node.acquireConfig();
    await settle();
    node.finishBoot();
    await settle();
    assert.deepEqual([node.nodeIp, node.addresses("eth0")], ["203.0.113.7", [`${IP}/24`]]);
    assert.doesNotMatch(lines.join("\n"), /removing|refused/);
  });

  test(`on ${platform}, an adopted node with no network of its own keeps what it got before its config`, async (t) => {
    const options = { stateConfig: baseConfig(), platform, nics: [first], holdConfig: true };
    const { node, clock, settle, lines } = loopsOnNode(t, options, disc());
    await clock.advance(15_000);
    node.acquireConfig();
    await settle();
    assert.deepEqual([node.nodeIp, lines.filter((line) => line.includes("removing"))], [IP, []]);
  });

  test(`on ${platform}, an adopted node waits for the lease that its late config asks for`, async (t) => {
    const stateConfig = baseConfig({ network: "interfaces: [{interface: eth1, dhcp: true}]" });
    const options = { stateConfig, platform, nics: [first, second], holdConfig: true };
    const { node, clock, settle } = loopsOnNode(t, options, disc());
    await clock.advance(15_000);
    node.acquireConfig();
    await clock.advance(4000);
    node.setNics([first, withLease("eth1", OTHER_MAC, "203.0.113.7")]);
    await clock.advance(15_000);
    node.finishBoot();
    await settle();
    assert.deepEqual([node.nodeIp, node.addresses("eth0")], ["203.0.113.7", [`${IP}/24`]]);
  });

  test(`on ${platform}, a member that is known only by its ledger gets no address before Talos shows its node IP`, async (t) => {
    const { stateConfig } = (await joined(t, { platform })).node;
    const options = { stateConfig, platform, holdConfig: true };
    const node = await bootWithLateNodeIp(loopsOnNode(t, options, disc(STATIC.replace("[", "[192.0.2.5/24, "))), 1000);
    assert.deepEqual([node.nodeIp, node.addresses().includes("192.0.2.5/24")], [IP, true]);
  });

  test(`on ${platform}, an adopted node keeps the lower of two leases though Talos still shows the other`, async (t) => {
    const nics = [first, withLease("eth1", OTHER_MAC, "203.0.113.7")];
    const { node, clock, settle } = loopsOnNode(t, { stateConfig: baseConfig(), platform, nics }, disc());
    await clock.advance(2000);
    const release = node.store.nodeIp.holdEvents();
    node.setNics([withLease("eth0", DEFAULT_MAC, "192.0.2.100"), nics[1]]);
    await clock.advance(4000);
    release();
    await settle();
    node.finishBoot();
    await settle();
    assert.equal(node.nodeIp, "192.0.2.100");
  });
}

test("a pin in a new machine's first config stays, though another is on record from before", async (t) => {
  const config = baseConfig({ documents: [settingsDocument("GUEST_AGENT_PIN_NODE_IP=true")] });
  const first = loopsOnNode(t, { config, nics: SECOND_LEASE }, disc());
  await first.settle();
  const disk = diskOf(first.node);
  disk.meta[0x0e] = disk.meta[0x0e].replace(`"pins":["${IP}"]`, '"pins":["10.9.0.7"]');
  assert.match(disk.meta[0x0e], /10\.9\.0\.7/);
  const { node, settle } = loopsOnNode(t, { ...disk, nics: SECOND_LEASE }, disc());
  await settle();
  assert.deepEqual([node.pins, node.agentWrites], [[`${IP}/32`], []]);
});
