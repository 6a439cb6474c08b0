import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { makeIso } from "../generators/iso.ts";

// Under `--root`, a regular file in dev/ stands for a drive: `sr0` is a CD-ROM, and `vdb` or `sdb` a disk.

export type Files = Readonly<Record<string, string | Uint8Array>>;

const FIXTURES = join(import.meta.dirname, "../fixtures");
const CASES = join(FIXTURES, "cases");
const NOT_METADATA = ["about", "links.json", "expected.json", "extra.json"];

/** The metadata files of a folder in test/fixtures/cases/. */
export function caseFiles(name: string): Record<string, Buffer> {
  const files = readdirSync(join(CASES, name)).filter((file) => !NOT_METADATA.includes(file));
  return Object.fromEntries(files.map((file) => [file, readFileSync(join(CASES, name, file))]));
}

/** Puts an image, or a `cidata` ISO of some files, into a drive. A running agent never sees half of it. */
export function insert(root: { readonly path: string }, content: Files | Uint8Array, device = "sr0"): void {
  const staged = join(root.path, "staged-image");
  writeFileSync(staged, content instanceof Uint8Array ? content : makeIso(content));
  mkdirSync(join(root.path, "dev"), { recursive: true });
  renameSync(staged, join(root.path, "dev", device));
}

export function eject(root: { readonly path: string }, device = "sr0"): void {
  rmSync(join(root.path, "dev", device));
}

/** An image of test/fixtures/, such as `qemu/iso/xorrisofs.iso` or `media/fat12.img`. */
export function fixtureImage(name: string): Buffer {
  return gunzipSync(readFileSync(join(FIXTURES, `${name}.gz`)));
}

export const GENERATOR_ISOS = readdirSync(join(FIXTURES, "qemu/iso"))
  .filter((name) => name.endsWith(".iso.gz"))
  .map((name) => `qemu/iso/${name.replace(/\.gz$/, "")}`);

/** What every `cidata` volume among those images holds. */
export const IMAGE_FILES = Object.fromEntries(
  ["meta-data", "network-config", "user-data"].map((name) => [
    name,
    readFileSync(join(FIXTURES, "qemu/iso/files", name), "utf8"),
  ]),
);
