import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "yaml";
import { buriedByCaphv } from "../../../../test/fakes/caphv.ts";
import { baseConfig, SECRET } from "../../../../test/fakes/machined/configs.ts";
import { accepted } from "../../../../test/rigs/planning.ts";
import { recoverConfig } from "./recover-config.ts";

const CONFIG = baseConfig({ version: "v1.11.1" });
const recover = (text) => recoverConfig(text, "user-data");

test("gives the Talos config back without CAPHV's keys and header", () => {
  for (const text of [buriedByCaphv(CONFIG), buriedByCaphv(CONFIG).replaceAll("\n", "\r\n")]) {
    const recovered = accepted(recover(text));
    assert.deepEqual(parse(recovered), parse(CONFIG));
    assert.doesNotMatch(recovered, /cloud-config/);
  }
});

test("keeps strings that look like numbers or booleans, and file modes", () => {
  const extra = '    sysctls: {a: "1", b: "on", c: "0644"}\n    files: [{permissions: 0o644}, {permissions: 420}]\n';
  const config = CONFIG.replace("machine:\n", `$&${extra}`);
  assert.deepEqual(parse(accepted(recover(`#cloud-config\n${config}`))), parse(config));
});

test("other user data holds no config", () => {
  for (const text of ["", CONFIG, "#cloud-config\nhostname: a\n", "#cloud-config\nmachine: big\n", "#!/bin/sh\n"]) {
    assert.equal(accepted(recover(text)), undefined);
  }
});

test("a config without the cluster's CA is refused, with the remedy", () => {
  const config = CONFIG.replace(/(?<=cluster:\n(?:.*\n)*) {4}ca:\n.*\n.*\n/, "");
  assert.match(recover(buriedByCaphv(config)).refusal.reason, /no cluster CA.*talosVersion: v1\.13/);
});

test("broken user data is refused by line, and not quoted", () => {
  const { refusal } = recover(`#cloud-config\nmachine:\n  token: ${SECRET}\n   x: [\n`);
  assert.deepEqual(refusal, { source: "user-data", line: 3, reason: "not a valid YAML map" });
});

test("the config's own lines are kept, in any spelling that Talos takes", () => {
  const config = CONFIG.replace("machine:\n", '$&    # Kept.\n    sysctls: {\n"a": "1"\n}# too\n');
  assert.ok(accepted(recover(`#cloud-config\n---\nruncmd: [a]\n${config}packages: []\n`)).includes("}# too\n"));
});

test("a repeated key and an alias of a dropped key are refused", () => {
  assert.equal(recover("#cloud-config\nmachine:\n  type: a\n  type: b\n").refusal.line, 4);
  assert.match(recover(`#cloud-config\nuser: &a b\nmachine: {type: *a}\n`).refusal.reason, /aliases/);
});

test("30,000 keys are passed over, and user data past the node limit is refused with that limit", () => {
  const keys = (count) => Array.from({ length: count }, (_, n) => `key${n}: a\n`).join("");
  assert.deepEqual(parse(accepted(recover(`#cloud-config\n${keys(30_000)}${CONFIG}`))), parse(CONFIG));
  assert.match(recover(`#cloud-config\n${keys(50_000)}${CONFIG}`).refusal.reason, /limit of 100,000 YAML nodes/);
});
