import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { replaceFile, unlessCurrent } from "./outputs.ts";
import { TOP } from "./project.ts";
import { run } from "./run.ts";
import { type Target, toolchain } from "./targets.ts";

/** Each addon's file, and the folder of its source. */
export const ADDONS = {
  "vmtools.node": "agent/node-vmtools-rpc/native",
  "system.node": "agent/native",
} as const;

// Freestanding, so that an addon does not depend on the C library of the machine that built it.
const FLAGS = [
  ...["-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-fno-stack-protector", "-U_FORTIFY_SOURCE"],
  ...["-O2", "-s", "-fvisibility=hidden", "-Wall", "-Wextra", "-Wl,-z,noexecstack", "-Wl,--build-id=none"],
  "-Inode_modules/node-api-headers/include",
];

export async function compileAddons(target: Target, folder: string): Promise<void> {
  const { cc } = toolchain(target);
  for (const [name, sourceFolder] of Object.entries(ADDONS)) {
    const files = readdirSync(path.join(TOP, sourceFolder))
      .filter((file) => /\.[ch]$/.test(file))
      .sort()
      .map((file) => path.join(sourceFolder, file));
    const sources = files.filter((file) => file.endsWith(".c"));
    const output = path.join(folder, name);
    await unlessCurrent([output], [cc, ...FLAGS, ...files.map((file) => readFileSync(path.join(TOP, file)))], () =>
      replaceFile(output, (temporary) => run(cc, [...FLAGS, ...sources, "-o", temporary])),
    );
  }
}
