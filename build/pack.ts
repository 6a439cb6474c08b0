import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { NODE_FLAGS } from "./node-flags.ts";
import type { PinnedNode } from "./pinned-node.ts";
import { NAME, OUT } from "./project.ts";
import { run } from "./run.ts";
import { emulator, isHost, type Target, toolchain } from "./targets.ts";

type Sea = (entry: string, options: object) => Promise<void>;

/**
 * Makes one executable of Node and the bundle, with pkg. Its command line passes on neither Node's flags nor the code
 * cache, so this calls its inner module, and package.json pins pkg exactly.
 */
export async function pack(code: string, node: PinnedNode, target: Target, output: string): Promise<void> {
  const sea: Sea = createRequire(import.meta.url)("@yao-pkg/pkg/lib-es5/sea.js").default;
  const work = mkdtempSync(path.join(OUT, ".pack-"));
  const saved = { env: { ...process.env }, execPath: process.execPath };
  try {
    const entry = path.join(work, `${NAME}.cjs`);
    writeFileSync(entry, code);
    const stripped = seedDownloadCache(work, node, target);
    // A code cache is good only for the Node that made it, under the same flags. For a foreign target, pkg runs execPath.
    if (!isHost(target)) process.execPath = writeEmulatorScript(work, stripped, target);
    Object.assign(process.env, { HOME: work, TMPDIR: work, NODE_OPTIONS: NODE_FLAGS.join(" ") });
    await sea(entry, {
      targets: [{ nodeRange: `node${node.version}`, platform: "linux", arch: target.nodeArch, output }],
      seaConfig: {
        // The binary records this path. pkg works in a new folder under TMPDIR, from where it is always the same.
        main: `../${NAME}.cjs`,
        useCodeCache: true,
        execArgv: NODE_FLAGS,
        // Whoever can set the service's environment must not be able to load code through NODE_OPTIONS.
        execArgvExtension: "none",
      },
    });
  } finally {
    for (const name of ["HOME", "TMPDIR", "NODE_OPTIONS"]) delete process.env[name];
    Object.assign(process.env, saved.env);
    process.execPath = saved.execPath;
    rmSync(work, { recursive: true });
  }
}

/** Puts our checked Node where pkg keeps its downloads, so that it downloads nothing. */
function seedDownloadCache(home: string, node: PinnedNode, target: Target): string {
  const release = path.join(home, ".pkg-cache/sea", `node-v${node.version}-linux-${target.nodeArch}`);
  const binary = path.join(release, "bin/node");
  mkdirSync(path.dirname(binary), { recursive: true });
  // Stripping the finished binary instead would break it.
  run(toolchain(target).strip, ["-o", binary, node.binary]);
  for (const marker of [`${release}.tar.gz`, `${release}.tar.gz.ok`, `${binary}.ok`]) writeFileSync(marker, "");
  return binary;
}

function writeEmulatorScript(folder: string, node: string, target: Target): string {
  const script = path.join(folder, "emulated-node");
  const command = `${emulator(target).join(" ")} "$(dirname "$0")/${path.relative(folder, node)}"`;
  writeFileSync(script, `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  return script;
}
