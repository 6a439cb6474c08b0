import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig, SECRET, vipNetwork } from "../../../../test/fakes/machined/configs.ts";
import { accepted, assertLinesKept, plan, staticNetwork, tryPlan } from "../../../../test/rigs/planning.ts";
import { readConfig } from "./config-text.ts";

const network = staticNetwork();
const release = { settings: { mode: "release" } };
const main = (machine) => `version: v1alpha1\nmachine:\n${machine}`;

for (const [style, text] of Object.entries({
  "no network key": main("  type: worker\n"),
  "an empty network key": main("  network:\n  type: worker\n"),
  "a commented-out network": main("  network: # later\n    # interfaces:\n    #   - interface: eth0\n  type: worker\n"),
  "an empty flow map with a comment": main("  network: {} # none\n"),
  "an empty flow list": main("  network:\n    interfaces: []\n    nameservers: []\n"),
  "a flow list": main("  network: {interfaces: [{interface: eth1, dhcp: true}]}\n"),
  "a flow list over lines": main("  network:\n    interfaces: [\n      {interface: eth1}, # lab\n    ]\n"),
  "a list without indent": main("  network:\n    interfaces:\n    - interface: eth1\n      dhcp: true\n    # end\n"),
  "a block scalar at the end": main("  files:\n    - content: |\n        ---\n        # text\n"),
  "a kept block scalar at the end": main("  files:\n    - content: |+\n        text\n\n\n"),
  JSON: '{"version": "v1alpha1", "machine": {"type": "worker"}}\n',
  "CRLF line ends": baseConfig().replaceAll("\n", "\r\n"),
  "no final newline": baseConfig().trimEnd(),
  "a byte order mark": `\uFEFF${baseConfig()}`,
  "markers all round": `---\n${baseConfig()}...\n---\n# nothing\n`,
  "a directive": `%YAML 1.2\n---\n${baseConfig()}`,
  "v1alpha1 as the second document": `apiVersion: v1alpha1\nkind: HostnameConfig\nauto: stable\n---\n${main("  a: b\n")}`,
  "anchors elsewhere": main("  certSANs: &names [a, b]\ncluster:\n  apiServer: {certSANs: *names}\n"),
})) {
  test(`a config with ${style} is edited, and released byte for byte`, () => {
    const applied = plan(text, { network });
    assert.deepEqual(applied.entries.at(-1).addresses, ["192.0.2.21/24"]);
    for (const comment of text.match(/# .*/g) ?? []) assert.ok(applied.text.includes(comment), comment);
    assert.equal(/(?<!\r)\n/.test(applied.text), !text.includes("\r"));
    assert.equal(plan(applied.text, { network }).next, undefined);
    assert.equal(plan(applied.text, release).text, text);
  });
}

test("a block scalar that ends the file without a line break keeps its value", () => {
  const applied = plan(main("  files:\n    - content: |\n        text"), { network });
  assert.equal(applied.main.machine.files[0].content, "text");
});

test("comments that the user put among our entries outlive them", () => {
  for (const user of [baseConfig(), baseConfig({ network: "interfaces: []" }), baseConfig({ network: vipNetwork() })]) {
    const text = plan(user, { network }).text.replace(/^ *- 192.0.2.21/m, "  # From the pool.\n$&");
    assert.match(plan(text, release).text, /# From the pool/);
    assert.match(plan(text, { network: staticNetwork("192.0.2.22/24") }).text, /# From the pool/);
  }
});

test("a comment that the user put below the ledger outlives it", () => {
  const text = `${plan(baseConfig(), { network }).text}# Ours, for the mirror.\n---\nkind: Other\n`;
  assertLinesKept("# Ours, for the mirror.\n---\nkind: Other", plan(text, release).text);
});

test("an edit that would reach other values through an anchor is refused", () => {
  const text = main("  network:\n    interfaces: &shared [{interface: eth1}]\n  other: *shared\n");
  assert.match(tryPlan(text, { network }).refusal.reason, /cannot be edited without changing other values/);
});

test("bad YAML is refused by line, and nothing of it is quoted", () => {
  const { refusal } = readConfig(`a: b\n---\ntoken: ${SECRET}\n  bad: [${SECRET}\n`);
  assert.deepEqual(refusal, { source: "machine config", line: 3, reason: "not valid YAML" });
});

test("documents that did not change are not parsed again", () => {
  const first = accepted(readConfig(baseConfig()));
  const second = accepted(readConfig(baseConfig().replace("stable", '"off"'), first));
  assert.equal(second.parts[0], first.parts[0]);
  assert.equal(second.documents[1].auto, "off");
});
