// Which extension goes into a Talos image: one built from this checkout, or the released one that EXTENSION names.
import { statSync } from "node:fs";
import path from "node:path";
import { BuildError, NAME } from "../project.ts";
import type { Target } from "../targets.ts";
import { taggedImage } from "../variables.ts";
import { type Entry, readEntries } from "./rules.ts";

export type ExtensionChoice =
  { readonly kind: "source" | "tar"; readonly file: string } | { readonly kind: "image"; readonly reference: string };

/** `builtTar` is where a build from source leaves its result. */
export function chooseExtension(builtTar: string): ExtensionChoice {
  const given = process.env.EXTENSION;
  if (!given) return { kind: "source", file: builtTar };
  if (statSync(given, { throwIfNoEntry: false })?.isFile()) return { kind: "tar", file: path.resolve(given) };
  const meaning = `a release's extension-ARCH.tar, or an image with its host and tag, like registry.example.com/example/${NAME}:0.1.0`;
  return { kind: "image", reference: taggedImage("EXTENSION", meaning) };
}

/** Imager takes a tar of any architecture, and the service in the image would never start. */
export function checkReleasedTar(file: string, target: Target): void {
  const has = (entries: Entry[], name: string) =>
    entries.some((entry) => entry.path === `rootfs/usr/local/lib/containers/${NAME}/${name}`);
  const advice = `Use a release's extension-${target.arch}.tar`;
  let entries: Entry[];
  try {
    entries = readEntries(file);
  } catch (error) {
    throw new BuildError(`${file} is not a whole tar (${(error as Error).message}). ${advice}`);
  }
  if (!has(entries, NAME)) throw new BuildError(`${file} does not hold the extension. ${advice}`);
  if (!has(entries, target.loader)) throw new BuildError(`${file} is not for ${target.arch}. ${advice}, or set ARCH`);
}
