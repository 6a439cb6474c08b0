import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { connectedClient } from "../../../test/fakes/machined/client.ts";
import { baseConfig, SECRET } from "../../../test/fakes/machined/configs.ts";
import { Status } from "../../../test/fakes/machined/status.ts";

const config = baseConfig();
const modesOf = (node) => node.applies.map(({ caller, mode }) => `${caller} ${mode}`);

test("a config is applied byte for byte, in no-reboot mode", async (t) => {
  const { talos, node, clock } = await connectedClient(t, { stateConfig: config });
  const text = `${config}# Zoë's node\r\n`;
  await clock.run(talos.applyConfig(text, t.signal));
  assert.deepEqual(modesOf(node), ["socket no-reboot"]);
  assert.deepEqual(await clock.run(talos.readConfig(t.signal)), {
    active: { version: 2, text },
    persistent: { version: 1, text },
  });
});

for (const [options, text, cause] of [
  [{ config }, config.replace("type: controlplane", "type: init"), "the change needs a reboot"],
  [{ config }, `${config}password: ${SECRET}\n`, "it cannot be decoded"],
  [
    { config },
    baseConfig({ network: `interfaces: [{interface: eth0, addresses: [${SECRET}]}]` }),
    "it does not validate",
  ],
  [{ config }, config.split("---\n")[1], "it has no v1alpha1 document"],
  [{}, config, "the node has no config yet"],
]) {
  test(`a refusal says "${cause}" and holds none of Talos's words`, async (t) => {
    const { talos, node, clock, lines } = await connectedClient(t, options);
    const error = await clock.run(talos.applyConfig(text, t.signal)).catch((error) => error);
    assert.equal(error.code, "refused");
    assert.match(error.message, new RegExp(`^Talos refused the config: ${cause}`));
    assert.doesNotMatch(inspect([error, lines], { showHidden: true, depth: 9 }), /canary/);
    assert.deepEqual([modesOf(node), node.powerRequests], [["socket no-reboot"], []]);
  });
}

for (const [status, code] of [
  [Status.failedPrecondition, "unavailable"],
  [Status.internal, "unavailable"],
  [Status.unknown, "unavailable"],
  [Status.permissionDenied, "refused"],
  [Status.unimplemented, "unsupported"],
]) {
  test(`gRPC status ${status} is "${code}", and the write is not repeated`, async (t) => {
    const { talos, node, api, clock } = await connectedClient(t, { config });
    api.failNext("ApplyConfiguration", status, `diff: ${SECRET}`);
    const error = await clock.run(talos.applyConfig(config, t.signal)).catch((error) => error);
    await clock.advance(60_000);
    assert.deepEqual([error.code, node.applies], [code, []]);
    assert.doesNotMatch(inspect(error, { showHidden: true, depth: 9 }), /canary/);
  });
}

test("a call to a hung machined ends at its deadline, or at once on an abort", async (t) => {
  const { talos, api, clock } = await connectedClient(t, { config });
  api.hang();
  await assert.rejects(clock.run(talos.mounts(t.signal)), /cannot list the mounts: Talos did not answer within 15 s/);
  const stop = new AbortController();
  clock.after(5, () => stop.abort());
  await assert.rejects(clock.run(talos.readConfig(stop.signal)), /cancelled/);
  assert.equal(clock.now(), 100 + 15_000 + 5);
});

for (const [version, route] of [
  ["v1.10.9", "maintenance auto"],
  ["v1.12.6", "maintenance auto"],
  ["v1.13.0", "socket no-reboot"],
  ["v1.14.0-rc.1", "socket no-reboot"],
]) {
  test(`the first config of ${version} goes by "${route}", and only in maintenance mode`, async (t) => {
    const { talos, node, clock } = await connectedClient(t, { version });
    const text = baseConfig({ version });
    await assert.rejects(clock.run(talos.applyFirstConfig(`${text}bad: ${SECRET}`, t.signal)), {
      code: "refused",
      message: /cannot be decoded/,
    });
    await clock.run(talos.applyFirstConfig(text, t.signal));
    await assert.rejects(clock.run(talos.applyFirstConfig(text, t.signal)), /not in maintenance mode/);
    assert.deepEqual([modesOf(node), node.config, node.powerRequests], [[route, route], text, []]);
  });
}

for (const [listener, expected] of [
  [":50000", "127.0.0.1:50000"],
  ["[fdae:41e4::2]:50000", "[fdae:41e4::2]:50000"],
  ["host.example:50000", /no usable address/],
  [undefined, /listener is not up yet/],
]) {
  test(`a maintenance listener at ${listener} gives ${expected}`, async (t) => {
    const { talos, node, clock, transport } = await connectedClient(t);
    const dialled = t.mock.method(transport, "maintenance");
    node.announceMaintenance(listener);
    const applied = clock.run(talos.applyFirstConfig(config, t.signal));
    await (expected instanceof RegExp ? assert.rejects(applied, expected) : applied);
    const addresses = dialled.mock.calls.flatMap((call) => call.arguments);
    assert.deepEqual(addresses, expected instanceof RegExp ? [] : [expected]);
  });
}

for (const [options, stage, sent] of [
  [{ config }, "running", true],
  [{ config }, "booting", true],
  [{ config }, "installing", false],
  [{ config }, "upgrading", false],
  [{ holdConfig: true }, "booting", false],
  [{}, "maintenance", false],
  [{ version: "v1.13.9" }, "maintenance", true],
]) {
  const node = `${options.version ?? "v1.12"} ${stage}${options.config ? "" : " without a config"}`;
  test(`${node}: a reboot is ${sent ? "sent" : "declined, since Talos would drop it"}`, async (t) => {
    const { talos, node, clock } = await connectedClient(t, options);
    node.setStage(stage);
    const asked = clock.run(talos.reboot(t.signal));
    await (sent ? asked : assert.rejects(asked, { code: "unsupported" }));
    assert.deepEqual(node.powerRequests, sent ? [{ action: "reboot", force: false, dropped: false }] : []);
  });
}

test("a shutdown drains only when asked to", async (t) => {
  const { talos, node, clock } = await connectedClient(t, { config });
  for (const drain of [false, true]) await clock.run(talos.shutdown({ drain }, t.signal));
  const requests = node.powerRequests.map(({ action, force }) => `${action} ${force}`);
  assert.deepEqual(requests, ["shutdown true", "shutdown false"]);
});

test("the META network key is written, and deleting it twice is no error", async (t) => {
  const { talos, node, clock } = await connectedClient(t);
  for (const value of ["addresses: []", undefined, undefined]) {
    await clock.run(talos.setMeta("network", value, t.signal));
    assert.equal(node.metaNetwork, value);
  }
});
