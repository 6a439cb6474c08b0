// Builds agent/node-vmtools-rpc/dist for `npm pack`: JavaScript, types, and an addon for each processor.
import { spawnSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";
import path from "node:path";
import { compileAddons } from "./addons.ts";
import { OUT, TOP } from "./project.ts";
import { requirePrograms, run } from "./run.ts";
import { isHost, TARGETS, toolchain } from "./targets.ts";

const library = path.join(TOP, "agent/node-vmtools-rpc");
const dist = path.join(library, "dist");

rmSync(dist, { recursive: true, force: true });
run(process.execPath, ["node_modules/.bin/tsc", "--project", library]);
copyFileSync(path.join(TOP, "LICENSE"), path.join(dist, "LICENSE"));

for (const target of TARGETS) {
  const { cc } = toolchain(target);
  if (!isHost(target) && spawnSync(cc, ["--version"]).error) {
    console.error(`warning: the package will not run on ${target.arch}, as ${cc} is missing`);
    continue;
  }
  requirePrograms(cc);
  const addons = path.join(OUT, "library", target.arch);
  await compileAddons(target, addons);
  copyFileSync(path.join(addons, "vmtools.node"), path.join(dist, `vmtools-${target.nodeArch}.node`));
}
