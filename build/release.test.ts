import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { scratchFolder, succeed } from "../test/rigs/scratch.ts";
import { TOP } from "./project.ts";
import { writeDeployTar } from "./release.ts";

const folder = scratchFolder({ after });
await writeDeployTar(join(folder, "deploy.tar"));
succeed(["tar", "-xf", "deploy.tar"], { cwd: folder });

test("deploy.tar has every profile, and every file that the install page uses", () => {
  assert.deepEqual(readdirSync(join(folder, "profiles")), readdirSync(join(TOP, "extension/profiles")));
  const page = readFileSync(join(TOP, "docs/install.md"), "utf8");
  const used = page.match(/\b(profiles|patches|schematics|factory|templates|examples)\/[\w/-]+\.(yaml|sh|tf)\b/g);
  assert.ok(used.length > 10);
  assert.deepEqual(
    used.filter((file) => !existsSync(join(folder, file))),
    [],
  );
});

test("the template scripts run from deploy.tar, with no clone", () => {
  const printed = succeed(["templates/proxmox.sh", "--dry-run", "disk.raw.zst", "9000", "talos", "local"], {
    cwd: folder,
  });
  assert.match(printed, /^qm template 9000$/m);
});
