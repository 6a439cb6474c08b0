import assert from "node:assert/strict";
import { appendFileSync, cpSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { NAME, OUT, TOP } from "../../build/project.ts";
import { renderRecipe } from "../fakes/recipe.ts";
import { recordingPrograms } from "../fakes/recording-programs.ts";
import { attempt, scratchFolder, succeed } from "../rigs/scratch.ts";

const { dependencies, steps, finalize } = parse(renderRecipe("pkg.yaml"));

/** Lays out a folder as bldr lays out its container, and runs the recipe's steps with their paths moved into it. */
function runRecipe(t, change = (_root) => {}) {
  const [image, root] = [scratchFolder(t), scratchFolder(t)];
  succeed(["tar", "-xf", join(OUT, "extension-amd64.tar"), "-C", image]);
  cpSync(join(image, dependencies[1].from), join(root, dependencies[1].to), { recursive: true });
  cpSync(join(TOP, "extension/recipe"), join(root, "pkg"), { recursive: true });
  writeFileSync(join(root, "pkg/manifest.yaml"), renderRecipe("manifest.yaml.tmpl"));
  const validator = recordingPrograms(t, "extensions-validator");
  cpSync(join(validator.folder, "extensions-validator"), join(root, "extensions-validator"));
  change(root);

  const script = steps.flatMap((step) => [...step.install, ...step.test]).join("\n");
  const env = { PKG_NAME: NAME };
  const result = attempt(["bash", "-euc", script.replace(/(?<=^|[ =])\//gm, "./")], { cwd: root, env });
  return { ...result, image, root, validated: validator.calls() };
}

test("the recipe gives the published files, and hands the validator a whole extension", (t) => {
  const { status, stderr, image, root, validated } = runRecipe(t);
  assert.equal(status, 0, stderr);
  const result = join(root, "result");
  mkdirSync(result);
  for (const { from, to } of finalize) succeed(["cp", "-a", join(root, from), join(result, to)]);
  assert.deepEqual(readdirSync(result), ["manifest.yaml", "rootfs"]);
  succeed(["diff", "--recursive", join(image, "rootfs"), join(result, "rootfs")]);

  assert.deepEqual(validated, [["extensions-validator", "validate", `--pkg-name=${NAME}`, "--rootfs=./candidate"]]);
  succeed(["diff", "--recursive", result, join(root, "candidate")]);
});

test("the recipe stops at a release whose service spec differs from its own", (t) => {
  const spec = join(dependencies[1].to, `usr/local/etc/containers/${NAME}.yaml`);
  const { status, validated } = runRecipe(t, (root) => appendFileSync(join(root, spec), "restart: never\n"));
  assert.deepEqual([status, validated], [1, []]);
});

test("talosctl takes the report-only patch, and the agent then plans no change", (t) => {
  const cwd = scratchFolder(t);
  const talosctl = (...args) => succeed([join(OUT, "peers/conda/bin/talosctl"), ...args], { cwd, env: { HOME: cwd } });
  const patch = `@${join(TOP, "extension/patches/report-only.yaml")}`;
  const generate = ["gen", "config", "demo", "https://192.0.2.10:6443", "-t", "worker"];
  talosctl(...generate, "-o", "plain.yaml");
  talosctl(...generate, "-o", "patched.yaml", "--config-patch", patch);
  talosctl("validate", "--strict", "--mode", "cloud", "--config", "patched.yaml");
  const metadata = join(TOP, "test/fixtures/cases/capmox-wrapper");
  const plan = (config) =>
    succeed([join(OUT, NAME), "plan", metadata, "--config", config, "--output", "config"], { cwd });
  assert.match(plan("plain.yaml"), /192\.0\.2\.151/);
  assert.doesNotMatch(plan("patched.yaml"), /192\.0\.2\.151/);
});
