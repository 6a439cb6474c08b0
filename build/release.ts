import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { NAME, OUT, TOP, VERSION } from "./project.ts";
import { type TreeFile, writeTar } from "./tar.ts";
import type { Target } from "./targets.ts";

/** What the install page uses, so that nobody needs a clone. Each becomes a folder at the top of deploy.tar. */
const DEPLOY_FOLDERS = [
  "extension/profiles",
  "extension/patches",
  "extension/schematics",
  "extension/factory",
  "build/templates",
  "docs/examples",
];

function filesUnder(folder: string): TreeFile[] {
  const absolute = path.join(TOP, folder);
  return readdirSync(absolute, { recursive: true, encoding: "utf8" })
    .filter((name) => /\.(yaml|sh|tf)$/.test(name))
    .map((name) => ({
      path: path.join(path.basename(folder), name),
      content: readFileSync(path.join(absolute, name)),
      executable: name.endsWith(".sh"),
    }));
}

export function writeDeployTar(file: string): Promise<void> {
  return writeTar(file, DEPLOY_FOLDERS.flatMap(filesUnder));
}

/** Fills release/ with deploy.tar, and with the extension's tars and the CLI, which must have been built. */
export async function gatherRelease(targets: readonly Target[], output: string): Promise<void> {
  const folder = path.join(output, "release");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  const extensions = targets.map(({ arch }) => path.join(output, `extension-${arch}.tar`));
  for (const file of [...extensions, path.join(OUT, `${NAME}-${VERSION}.tgz`)]) {
    copyFileSync(file, path.join(folder, path.basename(file)));
  }
  await writeDeployTar(path.join(folder, "deploy.tar"));
  for (const file of readdirSync(folder)) console.log(path.join(folder, file));
}
