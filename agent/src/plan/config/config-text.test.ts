import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { baseConfig, SECRET, vipNetwork } from "../../../../test/fakes/machined/configs.ts";
import { configSpellings, SPELLED_DOCUMENTS } from "../../../../test/generators/config-spellings.ts";
import { accepted, assertLinesKept, plan, staticNetwork, tryPlan } from "../../../../test/rigs/planning.ts";
import { Draft } from "../ledger/draft.ts";
import { readConfig, writeConfig } from "./config-text.ts";
import { documentOfKind, listAt, MAIN } from "./config-values.ts";

const network = staticNetwork();
const release = { settings: { mode: "release" } };
const mainOf = (config) => documentOfKind(config.documents, MAIN);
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

for (const [style, text] of Object.entries({
  "a flow list at its key's depth": main("  network:\n    interfaces: [\n    {interface: eth1}\n    ]\n"),
  "a bracket in column 0": main("  network:\n    interfaces: [\n{interface: eth1},\n]\n  type: worker\n"),
  "templated JSON": main('  network: {\n  "interfaces": [\n\t{"interface":"eth1"}\n  ]\n}\n'),
  "under-indented quoted text": main("  token: \"one\ntwo\"\n  network:\n    hostname: 'a\n  b'\n"),
  "a comment right after a bracket": main("  certSANs: [a]# names\n  network:\n    interfaces: [{interface: b}]# b\n"),
  "an alias across documents": `kind: Other\nname: &name eth1\n---\n${main("  network:\n    interfaces:\n      - interface: *name\n")}`,
  "a bare --- at its end": `${baseConfig()}---`,
  "blanks after its last block scalar": main("  files:\n    - content: |\n        text\n        "),
})) {
  test(`a config with ${style}, which Talos takes, gets its address and is released byte for byte`, () => {
    const { next } = accepted(tryPlan(text, { network }));
    assert.deepEqual(listAt(mainOf(next), "machine", "network", "interfaces").at(-1).addresses, ["192.0.2.21/24"]);
    assert.equal(accepted(tryPlan(next.text, release)).next.text, text);
  });
}

test("every generated spelling is read as the same config, edited, and released byte for byte", () => {
  const property = fc.property(configSpellings, (text) => {
    const documents = accepted(readConfig(text)).documents.filter((document) => document !== null);
    assert.deepEqual(JSON.parse(JSON.stringify(documents)), SPELLED_DOCUMENTS);
    const { next } = accepted(tryPlan(text, { network }));
    assert.equal(listAt(mainOf(next), "machine", "network", "interfaces").length, 2);
    assert.equal(accepted(tryPlan(next.text, release)).next.text, text);
  });
  fc.assert(property, { seed: 20261226, numRuns: Number(process.env.RUNS ?? 100), endOnFailure: true });
});

test("a block scalar that ends the file keeps its value, whatever its last line is", () => {
  for (const [ending, content] of [
    ["|\n        text\n        ", "text\n"],
    ["|+\n        text\n\n   ", "text\n\n"],
    ["|+2\n        text", "text"],
  ]) {
    const applied = plan(main(`  files:\n    - content: ${ending}`), { network });
    assert.equal(applied.main.machine.files[0].content, content);
    assert.equal(plan(applied.text, release).main.machine.files[0].content, content);
  }
});

test("planning, repairing and releasing read no manifest, file or foreign document", () => {
  const long = JSON.stringify("a line \n".repeat(500));
  const text =
    main(`  files: [{content: ${long}}]\n  network: {}\ncluster:\n  inlineManifests:\n    - contents: ${long}\n`) +
    `---\napiVersion: v1alpha1\nkind: ExtensionServiceConfig\nname: other\nconfigFiles: [{content: ${long}}]\n`;
  const given = { network: "ethernets: {eth0: {dhcp4: true, dhcp4-overrides: {use-hostname: false}}}" };
  const applied = accepted(tryPlan(text, given));
  const later = [given, { network }, release].map((inputs) => accepted(tryPlan(applied.next.text, inputs)));
  for (const config of [applied, ...later].flatMap(({ node, next }) => [node.config, next ?? node.config])) {
    const [{ machine, cluster }, other] = config.documents;
    for (const field of [machine.files, cluster.inlineManifests, other.configFiles]) assert.equal(field.isRead, false);
  }
  assert.equal(listAt(mainOf(applied.next), "machine", "files")[0].content, JSON.parse(long));
});

test("a long field is edited like a short one", () => {
  const kubelet = `  kubelet:\n    extraArgs: {long: ${"x".repeat(2000)}}\n`;
  const text = main(`${kubelet}  type: worker\n`);
  const config = accepted(readConfig(text));
  const draft = new Draft(config.documents);
  draft.set([MAIN, "machine", "kubelet"], { image: "a" });
  assert.equal(accepted(writeConfig(config, draft.documents)).text, text.replace(kubelet, "$&    image: a\n"));
});

test("an edit that would reach a long field or a later document through an anchor is refused", () => {
  const anchored = main("  network:\n    interfaces: &shared [{interface: eth1}]\n");
  for (const user of [`  other: [${"x".repeat(2000)}, *shared]\n`, "---\nkind: Other\nlinks: *shared\n"])
    assert.match(tryPlan(anchored + user, { network }).refusal.reason, /without changing other values/);
});

test("a config past a limit is refused with that limit", () => {
  const bomb = Array.from({ length: 9 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(10)}]\n`).join("");
  assert.match(readConfig(`a0: &a0 x\n${bomb}`).refusal.reason, /limit of 500,000 YAML nodes/);
  assert.match(readConfig(`a: ${"[".repeat(50_000)}`).refusal.reason, /limit of 64 levels/);
  assert.match(readConfig(`a: ${"&a ".repeat(50_000)}`).refusal.reason, /limit of 64 levels/);
});

test("a config that was just written is not parsed again, and any other text is", () => {
  const config = readConfig("a: 1\n").value;
  const written = writeConfig(config, [{ a: 1, b: "two" }]).value;
  assert.equal(readConfig(written.text, config).value, written);
  assert.deepEqual(readConfig("a: 1\nb: six\n", config).value.documents, [{ a: 1, b: "six" }]);
});
