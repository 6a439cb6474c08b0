import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";
import { TOP } from "./project.ts";

/** Lints planted files under the project's own biome.json, and returns those that break the rule. */
function offenders(t, rule, files) {
  const folder = mkdtempSync(path.join(tmpdir(), "import-rules-"));
  t.after(() => rmSync(folder, { recursive: true }));
  copyFileSync(path.join(TOP, "biome.json"), path.join(folder, "biome.json"));
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(folder, file)), { recursive: true });
    writeFileSync(path.join(folder, file), text);
  }
  const biome = path.join(TOP, "node_modules/.bin/biome");
  const options = ["--vcs-enabled=false", "--reporter=github", "--max-diagnostics=none"];
  const { stdout } = spawnSync(process.execPath, [biome, "lint", ...options], { cwd: folder, encoding: "utf8" });
  const found = stdout.matchAll(new RegExp(`^::error title=lint/\\w+/${rule},file=.*?(agent/[^,]+)`, "gm"));
  return [...new Set([...found].map((match) => match[1]))].sort();
}

const plant = (imports, prefix) =>
  Object.fromEntries(
    imports.map(([folder, from], index) => [`agent/${folder}/${prefix}${index}.ts`, `export { x } from "${from}";\n`]),
  );

test("an import across a forbidden boundary is caught, and an allowed one is not", (t) => {
  const forbidden = plant(
    [
      ["src/model", "../plan/edit.ts"],
      ["src/model", "yaml"],
      ["src/sources/volume/image", "node:fs"],
      ["src/match", "../plan/edit.ts"],
      ["src/parse", "node:fs/promises"],
      ["src/parse", "fs"],
      ["src/plan", "../talos/index.ts"],
      ["src/plan", "../main.ts"],
      ["src/report", "../plan/edit.ts"],
      ["src/loops", "../sources/index.ts"],
      ["src/host", "../channels/qemu/index.ts"],
      ["src/sources", "../parse/index.ts"],
      ["src/talos", "../cli/logger.ts"],
      ["src/channels/qemu", "../../talos/index.ts"],
      ["src/channels/qemu", "@grpc/grpc-js"],
      ["src/channels/vmware", "../../../node-vmtools-rpc/src/rpci.ts"],
      ["src/cli", "../../../build/project.ts"],
      ["node-vmtools-rpc/src", "../../src/model/error.ts"],
    ],
    "forbidden",
  );
  const allowed = plant(
    [
      ["src/model", "ipaddr.js"],
      ["src/parse", "./netplan/routes.ts"],
      ["src/parse/netplan", "../text.ts"],
      ["src/loops", "../plan/edit.ts"],
      ["src/sources", "node:fs/promises"],
      ["src/talos", "@grpc/grpc-js"],
      ["src/channels/qemu", "../../host/facts.ts"],
      ["src/channels/vmware", "node-vmtools-rpc"],
      ["src/cli", "../talos/index.ts"],
    ],
    "allowed",
  );
  const exempt = { "agent/src/plan/edit.test.ts": 'export { x } from "node:fs";\n' };
  const found = offenders(t, "noRestrictedImports", { ...forbidden, ...allowed, ...exempt });
  assert.deepEqual(found, Object.keys(forbidden).sort());
});

test("a folder without I/O cannot read the environment", (t) => {
  const text = "export const mode = process.env.MODE;\n";
  const found = offenders(t, "noRestrictedGlobals", { "agent/src/plan/a.ts": text, "agent/src/cli/a.ts": text });
  assert.deepEqual(found, ["agent/src/plan/a.ts"]);
});

test("an import cycle is caught", (t) => {
  const cycle = {
    "agent/src/plan/a.ts": 'import { b } from "./b.ts";\nexport const a = () => b;\n',
    "agent/src/plan/b.ts": 'import { a } from "./a.ts";\nexport const b = () => a;\n',
  };
  assert.deepEqual(offenders(t, "noImportCycles", cycle), Object.keys(cycle));
});
