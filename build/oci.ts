import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { sha256 } from "./outputs.ts";
import { BUILD_TIME } from "./project.ts";

const MEDIA = "application/vnd.oci.image";

/** An image of one layer. */
export interface Image {
  readonly arch: string;
  readonly tar: Uint8Array;
}

/**
 * Writes an OCI layout. Its index lists each image directly and with a platform, the only form that imager's `ociPath`
 * takes, and is also the index that `crane push --index` sends.
 */
export async function writeLayout(folder: string, images: readonly Image[], labels: object): Promise<void> {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(path.join(folder, "blobs/sha256"), { recursive: true });
  const store = (type: string, bytes: Uint8Array) => {
    const hash = sha256(bytes);
    writeFileSync(path.join(folder, "blobs/sha256", hash), bytes);
    return { mediaType: `${MEDIA}.${type}`, digest: `sha256:${hash}`, size: bytes.length };
  };
  const storeJson = (type: string, value: object) => store(`${type}.v1+json`, Buffer.from(JSON.stringify(value)));

  const manifests = await Promise.all(
    images.map(async ({ arch, tar }) => {
      const platform = { architecture: arch, os: "linux" };
      const rootfs = { type: "layers", diff_ids: [`sha256:${sha256(tar)}`] };
      const manifest = storeJson("manifest", {
        schemaVersion: 2,
        mediaType: `${MEDIA}.manifest.v1+json`,
        config: storeJson("config", { created: BUILD_TIME, ...platform, config: { Labels: labels }, rootfs }),
        layers: [store("layer.v1.tar+gzip", await promisify(gzip)(tar, { chunkSize: 1 << 20 }))],
      });
      return { ...manifest, platform };
    }),
  );
  writeFileSync(path.join(folder, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
  const index = { schemaVersion: 2, mediaType: `${MEDIA}.index.v1+json`, manifests };
  writeFileSync(path.join(folder, "index.json"), JSON.stringify(index));
}
