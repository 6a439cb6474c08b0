import { mkdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { parse, stringify } from "yaml";
import { writeLayout } from "./oci.ts";
import { BuildError, TOP, VERSION } from "./project.ts";
import { pushLayout, requirePushTools } from "./push.ts";
import { run } from "./run.ts";
import { writeTar } from "./tar.ts";
import { TARGETS } from "./targets.ts";
import { repository, talosVersion } from "./variables.ts";

/** The list from which Image Factory offers extensions for one Talos version. */
export interface Catalog {
  /** The lines of image-digests: HOST/PATH:TAG@DIGEST. */
  readonly images: readonly string[];
  /** descriptions.yaml, keyed by those lines. */
  readonly descriptions: Readonly<Record<string, object>>;
}

/** The factory knows an extension by its path alone, so any other line with the same path gives way. */
export function withExtension(catalog: Catalog, image: string, description: object): Catalog {
  const pathOf = (line: string) => line.replace(/^[^/]+\//, "").replace(/[:@].*/, "");
  const isOther = (line: string) => pathOf(line) !== pathOf(image);
  const descriptions = Object.entries(catalog.descriptions).filter(([line]) => isOther(line));
  return {
    images: [...catalog.images.filter(isOther), image],
    descriptions: Object.fromEntries([...descriptions, [image, description]]),
  };
}

/** Pushes the official catalogue of a Talos version with the pushed agent added. */
export async function pushCatalog(output: string): Promise<void> {
  const version = talosVersion();
  const image = `${repository("IMAGE", "example/talos-guest-agent")}:${VERSION}`;
  const official = repository("OFFICIAL_CATALOG", "siderolabs/extensions");
  const destination = repository("CATALOG", "example/extensions");
  if (destination === official) throw new BuildError("CATALOG must not be OFFICIAL_CATALOG, which it would overwrite");
  requirePushTools();

  const folder = path.join(output, "catalog", version);
  mkdirSync(folder, { recursive: true });
  const { author, description } = parse(readFileSync(path.join(TOP, "extension/manifest.yaml"), "utf8")).metadata;
  const pinned = `${image}@${run("crane", ["digest", image])}`;
  const catalog = withExtension(pullCatalog(`${official}:${version}`, folder), pinned, { author, description });

  const file = path.join(folder, "catalog.tar");
  await writeTar(file, [
    { path: "image-digests", content: `${catalog.images.join("\n")}\n` },
    { path: "descriptions.yaml", content: stringify(catalog.descriptions, { lineWidth: 0 }) },
  ]);
  const layout = path.join(folder, "oci");
  const images = TARGETS.map(({ arch }) => ({ arch, tar: readFileSync(file) }));
  await writeLayout(layout, images, {});
  pushLayout(layout, destination, version);
}

function pullCatalog(reference: string, folder: string): Catalog {
  const file = path.join(folder, "official.tar");
  run("crane", ["export", "--platform", "linux/amd64", reference, file]);
  const members = run("tar", ["--list", "--file", file]).split("\n");
  const read = (name: string) => (members.includes(name) ? run("tar", ["-xOf", file, name]) : "");
  const images = read("image-digests").match(/\S+/g);
  if (!images) throw new BuildError(`${reference} is not a catalogue: it has no image-digests`);
  return { images, descriptions: parse(read("descriptions.yaml")) ?? {} };
}
