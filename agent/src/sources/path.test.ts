import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { makeIso } from "../../../test/generators/iso.ts";
import { fixtureImage, GENERATOR_ISOS, IMAGE_FILES } from "../../../test/rigs/drives.ts";
import { found, refusal, scratchSources } from "../../../test/rigs/sources.ts";
import { readPath } from "./path.ts";

/** Reads a file with this content, or a folder with these files. */
function read(t, content) {
  const { root } = scratchSources(t);
  if (typeof content === "string" || content instanceof Uint8Array) root.write("input", content);
  else for (const [name, bytes] of Object.entries(content)) root.write(`input/${name}`, bytes);
  return readPath(join(root.path, "input"));
}

test("images are read as they are and gzipped", async (t) => {
  for (const name of [...GENERATOR_ISOS, "media/fat16.img", "media/mbr.img"]) {
    const image = fixtureImage(name);
    for (const form of [image, gzipSync(image)]) assert.deepEqual(found(await read(t, form)).files, IMAGE_FILES, name);
  }
  const long = { "user-data": Array.from({ length: 40_000 }, (_, line) => line).join("\n") };
  assert.deepEqual(found(await read(t, gzipSync(makeIso(long)))).files, long);
});

const READ = [
  ["a document", "version: 2\n", { document: "version: 2\n" }],
  ["a gzipped document", gzipSync("version: 2\n"), { document: "version: 2\n" }],
  ["a guestinfo value", gzipSync("version: 2\n").toString("base64"), { document: "version: 2\n" }],
  ["a NoCloud folder", IMAGE_FILES, IMAGE_FILES],
  [
    "guestinfo keys",
    { "guestinfo.metadata": btoa("a: 1"), "guestinfo.metadata.encoding": "b64" },
    { metadata: "a: 1" },
  ],
  ["a config drive's folder", { "openstack/latest/meta_data.json": "{}" }, { "meta_data.json": "{}" }],
  ["an OVF environment's folder", { "ovf-env.xml": "<Environment/>" }, { "ovf-env.xml": "<Environment/>" }],
];
for (const [name, content, files] of READ) {
  test(`a path may be ${name}`, async (t) => assert.deepEqual(found(await read(t, content)).files, files));
}

const REFUSED = [
  ["a folder of other files", { "notes.txt": "a" }, /no metadata here: expected meta-data/],
  ["an image with another label", makeIso(IMAGE_FILES, "CDROM"), /is labelled "CDROM"; a node reads only/],
  ["a qcow2 image", Buffer.from("QFI\xfb".padEnd(512, "\0"), "latin1"), /neither text nor a raw image/],
  ["half a gzipped image", gzipSync(makeIso(IMAGE_FILES)).subarray(0, -9), /gzip data is incomplete/],
];
for (const [name, content, reason] of REFUSED) {
  test(`${name} is refused`, async (t) => assert.match(refusal(await read(t, content)), reason));
}

test("a misspelt meta-data does not hide the network-config beside it", async (t) => {
  const { files, warnings } = found(await read(t, { metadata: "a: 1", "network-config": "version: 2" }));
  assert.deepEqual(files, { "network-config": "version: 2" });
  assert.match(warnings.join(), /"metadata" is not read: it must be named meta-data/);
});

test("an empty file is absent, and a missing one is named", async (t) => {
  assert.deepEqual(await read(t, "\r\n"), { outcome: "absent" });
  assert.match((await read(t, {})).cause, /input: no such file or folder$/);
});
