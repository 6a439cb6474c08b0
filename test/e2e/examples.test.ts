import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { parse, parseAllDocuments } from "yaml";
import { NAME, OUT, TOP } from "../../build/project.ts";
import { scratchFolder, succeed } from "../rigs/scratch.ts";

const TALOSCTL = join(OUT, "peers/conda/bin/talosctl");
const work = scratchFolder({ after });
const options = { cwd: work, env: { HOME: work } };
const example = (name) => readFileSync(join(TOP, "docs/examples", name), "utf8");
writeFileSync(join(work, "harvester.kubeconfig"), "kind: Config\n");

const fill = (text, values) =>
  text.replace(/\$\{(\w+)\}/g, (_, name) => values[name] ?? assert.fail(`${name} is unset`));

/** The example's objects, with the variables that its opening comment exports. */
function manifests(name) {
  const text = example(name);
  const script = [...text.match(/(?<=^# +)export .*/gm), "env"].join("\n");
  const lines = succeed(["env", "-i", "sh", "-ec", script], options).split("\n");
  const values = Object.fromEntries(lines.map((line) => line.split(/=(.*)/)));
  return parseAllDocuments(fill(text, values)).map((document) => {
    assert.deepEqual(document.errors, []);
    return document.toJS();
  });
}

/** Generates a config as the Talos providers do, and validates it before and after the agent's changes. */
function checkPatches({ generateType, talosVersion, strategicPatches }, platform, metadata) {
  const generate = `gen config demo https://192.0.2.10:6443 -t ${generateType} --talos-version ${talosVersion} -o -`;
  const patches = strategicPatches.flatMap((patch) => ["--config-patch", patch]);
  const config = `${succeed([TALOSCTL, ...generate.split(" "), ...patches], options)}\n`;
  writeFileSync(join(work, "generated.yaml"), config);
  const source = join(TOP, "test/fixtures/cases", metadata);
  const plan = ["plan", source, "--config", "generated.yaml", "--talos-version", talosVersion, "--output", "config"];
  const planned = `${succeed([join(OUT, NAME), ...plan], options)}\n`;
  writeFileSync(join(work, "planned.yaml"), planned);
  for (const file of ["generated.yaml", "planned.yaml"]) {
    succeed([TALOSCTL, "validate", "--strict", "--mode", "cloud", "--config", file], options);
  }
  const { install, network } = parseAllDocuments(planned)[0].toJS().machine;
  assert.equal(install.image, `registry.example.com/example/${platform}-installer:v1.12.6`);
  const [address] = readFileSync(join(source, "expected.json"), "utf8").match(/(?<=")[\d.]+\/\d+/);
  assert.ok(network.interfaces.some(({ addresses }) => addresses?.includes(address)));
}

function* references(value) {
  if (typeof value !== "object" || value === null) return;
  if (value.kind && value.name) yield `${value.kind}/${value.name}`;
  for (const inner of Object.values(value)) yield* references(inner);
}

for (const [name, platform, metadata] of [
  ["capv.yaml", "vmware", "capv-ipam-static"],
  ["capmox.yaml", "nocloud", "capmox-wrapper"],
  ["caphv.yaml", "nocloud", "caphv-eth0-on-predictable-name"],
]) {
  test(`${name} is complete, and its Talos patches are valid with and without the agent's changes`, () => {
    const objects = manifests(name);
    const defined = objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    for (const reference of references(objects)) assert.ok(defined.includes(reference), reference);
    const spec = (wanted) => objects.find(({ kind }) => kind === wanted).spec;
    const roles = [
      spec("TalosControlPlane").controlPlaneConfig.controlplane,
      spec("TalosConfigTemplate").template.spec,
    ];
    for (const role of roles) checkPatches(role, platform, metadata);
  });
}

test("the CAPMOX example skips no check, and the CAPHV one needs no second document", () => {
  assert.doesNotMatch(example("capmox.yaml"), /skip/i);
  const patches = JSON.stringify(manifests("caphv.yaml")).match(/(?<="strategicPatches":)\[.*?"\]/g);
  assert.deepEqual(
    patches.flatMap((list) => JSON.parse(list)).map((patch) => Object.keys(parse(patch))),
    [["machine"], ["machine"]],
  );
});

for (const [folder, platform, metadata] of [
  ["terraform", "nocloud", "pve-static-second-nic-unlisted"],
  ["terraform-vsphere", "vmware", "capv-ipam-static"],
]) {
  test(`the patches in ${folder}/ are valid with and without the agent's changes`, () => {
    const setting = (name) => new RegExp(`^ +${name} += "(.*)"`, "m").exec(example(`${folder}/main.tf`))[1];
    const values = { INSTALLER: setting("installer"), VIP: setting("vip") };
    for (const generateType of ["controlplane", "worker"]) {
      const strategicPatches = [fill(example(`${folder}/${generateType}.yaml`), values)];
      checkPatches({ generateType, talosVersion: setting("talos_version"), strategicPatches }, platform, metadata);
    }
  });
}
