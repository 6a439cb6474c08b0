import assert from "node:assert/strict";
import { test } from "node:test";
import { loggerInto } from "../../../test/fakes/machined/client.ts";
import { baseConfig } from "../../../test/fakes/machined/configs.ts";
import { startRig, waitFor } from "../../../test/rigs/agent.ts";
import { systemClock as clock } from "../host/clock.ts";
import { connectTalos } from "./index.ts";

const config = baseConfig();
const connect = (rig, t) => connectTalos({ socketPath: rig.root.socketPath, clock, log: loggerInto([]) }, t.signal);

test("the client waits for the socket, and follows machined through a restart", async (t) => {
  const rig = await startRig({ config }, t);
  await rig.machined.stop();
  const talos = connect(rig, t);
  await assert.rejects(talos.mounts(t.signal), { code: "unavailable", message: /not reachable/ });
  await rig.machined.start();
  await waitFor("a Snapshot", () => talos.snapshot.current);
  await rig.machined.stop();
  await waitFor("no Snapshot", () => talos.snapshot.current === undefined);
  rig.node.finishBoot();
  await rig.machined.start();
  await waitFor("the new stage", () => talos.snapshot.current?.stage === "running");
  const [, ephemeral] = await talos.mounts(t.signal);
  assert.deepEqual(ephemeral, { device: "/dev/sda4", path: "/var", sizeBytes: 20n << 30n, availableBytes: 17n << 30n });
});

test("a config larger than gRPC's default limit goes both ways, and a refusal is told from success", async (t) => {
  const rig = await startRig({ config }, t);
  const talos = connect(rig, t);
  const large = `${config}# ${"x".repeat(2 ** 21)}\n`;
  await talos.applyConfig(large, t.signal);
  await waitFor("the large config", () => talos.snapshot.current?.config.active?.text === large);
  await assert.rejects(talos.applyConfig("machine: 1", t.signal), { code: "refused" });
});

test("a first config reaches the TLS listener directly, whatever proxy is set", async (t) => {
  const rig = await startRig({}, t);
  // The listener itself stands for the proxy, and would fail a CONNECT.
  process.env.https_proxy = `http://127.0.0.1${rig.node.store.maintenance.get("maintenance").spec.listenAddress}`;
  t.after(() => delete process.env.https_proxy);
  await connect(rig, t).applyFirstConfig(config, t.signal);
  assert.deepEqual([rig.node.applies[0].caller, rig.node.config], ["maintenance", config]);
});
