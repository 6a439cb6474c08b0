import { readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { buildBinary } from "../binary.ts";
import { type Image, writeLayout } from "../oci.ts";
import { sha256, unlessCurrent } from "../outputs.ts";
import { BuildError, NAME, TOP, VERSION } from "../project.ts";
import { writeTar } from "../tar.ts";
import { isHost, type Target } from "../targets.ts";
import { checkExtension, readEntries } from "./rules.ts";
import { extensionTree } from "./tree.ts";

const TALOS_VERSIONS = ["v1.10.0", "v1.11.0", "v1.12.0", "v1.13.0", "v1.14.0"];

const LABELS = {
  "org.opencontainers.image.title": NAME,
  "org.opencontainers.image.version": VERSION,
  "org.opencontainers.image.licenses": "MPL-2.0",
};

function printDigest(bytes: Uint8Array, file: string): void {
  console.log(`sha256:${sha256(bytes)}  ${file.startsWith(TOP) ? path.relative(TOP, file) : file}`);
}

/** Writes extension-ARCH.tar, the plain tree, and leaves none that breaks a rule. */
export async function buildExtensionTar(target: Target, output: string): Promise<Image> {
  const binary = await buildBinary(target, isHost(target) ? output : path.join(output, target.arch));
  const file = path.join(output, `extension-${target.arch}.tar`);
  await writeTar(file, extensionTree(binary, target));
  const broken = checkExtension(readEntries(file), { name: NAME, version: VERSION, talosVersions: TALOS_VERSIONS });
  if (broken.length > 0) {
    rmSync(file);
    throw new BuildError(`the extension breaks Talos's rules:\n${broken.join("\n")}`);
  }
  const tar = readFileSync(file);
  printDigest(tar, file);
  return { arch: target.arch, tar };
}

/** Writes each target's tar, and returns the OCI layout that holds them all. */
export async function buildExtension(targets: readonly Target[], output: string): Promise<string> {
  const images: Image[] = [];
  for (const target of targets) images.push(await buildExtensionTar(target, output));

  const layout = path.join(output, "extension-oci");
  const inputs = [
    readFileSync(path.join(TOP, "build/oci.ts")),
    JSON.stringify(LABELS),
    ...images.map(({ tar }) => tar),
  ];
  await unlessCurrent([layout], inputs, () => writeLayout(layout, images, LABELS));
  printDigest(readFileSync(path.join(layout, "index.json")), layout);
  return layout;
}
