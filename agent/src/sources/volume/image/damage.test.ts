import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { makeIso } from "../../../../../test/generators/iso.ts";
import { fixtureImage, GENERATOR_ISOS } from "../../../../../test/rigs/drives.ts";
import { AgentError } from "../../../model/error.ts";
import { openVolumes } from "./open.ts";

const RUNS = Number(process.env.RUNS ?? 300);
const SEED = Number(process.env.SEED ?? 1);
const FILE_BYTES = 2 ** 20;

/** Reads the files of an image, three folders deep and 32 at most. */
async function readAll(image, onRead = (_offset, _length) => {}) {
  const read = async (offset, length) => {
    assert.ok(Number.isSafeInteger(offset + length) && offset >= 0, `a read at ${offset}`);
    assert.ok(length >= 0 && length <= FILE_BYTES, `a read of ${length} bytes`);
    onRead(offset, length);
    return image.subarray(offset, offset + length);
  };
  const files = [];
  async function walk(folder, depth) {
    for (const entry of await folder.list()) {
      if (entry.kind === "file" && files.length < 32) files.push(await entry.read(FILE_BYTES));
      if (entry.kind === "folder" && depth < 3) await walk(entry, depth + 1);
    }
  }
  for (const { volume } of await openVolumes(read, { partitions: true })) await walk(volume, 1);
  return files;
}

const DISKS = ["fat12", "fat16", "fat32", "gpt", "mbr", "config-drive-fat", "config-drive-joliet"];
for (const name of [...GENERATOR_ISOS, ...DISKS.map((disk) => `media/${disk}.img`)]) {
  test(`random damage to ${name} gives files or a refusal, in a bounded number of reads`, async () => {
    const image = fixtureImage(name);
    // Nearly all of an image is padding, so the damage goes to the words that are both read and in use.
    const places = new Set();
    await readAll(image, (offset, length) => {
      const end = Math.min(offset + length, image.length - 4);
      for (let at = offset; at < end; at++) if (image.readUInt32LE(at) !== 0) places.add(at);
    });
    const value = fc.oneof(fc.constantFrom(0, 1, 2, 3, 0x80, 0xff, 0x7fffffff, 0xffffffff), fc.nat(64), fc.nat());
    const edit = fc.tuple(fc.nat(places.size - 1), value, fc.constantFrom(1, 2, 4));
    const offsets = [...places];
    const seen = new Set();
    const property = fc.asyncProperty(
      fc.array(edit, { minLength: 1, maxLength: 24, size: "max" }),
      fc
        .option(fc.nat(places.size - 1), { freq: 8 })
        .map((cut) => (cut === null || cut % 8 ? undefined : offsets[cut])),
      async (edits, end) => {
        const before = edits.map(([place]) => image.readUInt32LE(offsets[place]));
        for (const [place, word, size] of edits) image.writeUIntLE(word % 256 ** size, offsets[place], size);
        let reads = 0;
        try {
          await readAll(image.subarray(0, end), () => assert.ok(++reads <= 4096, "too many reads"));
          seen.add("read");
        } catch (error) {
          if (!(error instanceof AgentError && error.code === "refused")) throw error;
          seen.add("refused");
        } finally {
          for (const [index, [place]] of edits.entries()) image.writeUInt32LE(before[index], offsets[place]);
        }
      },
    );
    await fc.assert(property, { seed: SEED, numRuns: RUNS });
    assert.deepEqual([...seen].sort(), ["read", "refused"]);
  });
}

/** The FAT16 image, with `meta-data` made this long and its chain led on by `next`. */
function fatWithChain(bytes, next) {
  const image = fixtureImage("media/fat16.img");
  const entry = image.indexOf("META-D~1");
  image.writeUInt32LE(bytes, entry + 28);
  image.writeUInt16LE(10, entry + 26);
  const table = image.readUInt16LE(14) * 512;
  for (let cluster = 10; cluster < 6000; cluster++) image.writeUInt16LE(next(cluster), table + cluster * 2);
  return image;
}

function isoWith(change) {
  const image = makeIso({ "meta-data": "a: 1" });
  change(image, image.indexOf("META_D00") - 33);
  return image;
}

function loopRockRidge(image) {
  const at = image.indexOf("PX", image.indexOf("META_D00"));
  image.write("CE", at);
  image.writeUInt32LE(0, at + 4);
  image.writeUInt32LE(at, at + 12);
  image.writeUInt32LE(36, at + 20);
}

const ROOT_SIZE = 16 * 2048 + 156 + 10;
const DAMAGE = [
  ["a FAT chain that loops", fatWithChain(4096, () => 10), /chain loops/],
  ["a FAT chain that ends early", fatWithChain(4096, () => 0xffff), /chain ends early/],
  ["a FAT chain into free space", fatWithChain(4096, () => 0), /leads outside the volume/],
  [
    "a FAT chain in thousands of pieces",
    fatWithChain(2 ** 20, (at) => 10 + ((at + 2491) % 5990)),
    /limit of 4096 reads/,
  ],
  ["a huge folder", isoWith((image) => image.writeUInt32LE(2 ** 31, ROOT_SIZE)), /limit of 128 KiB/],
  ["a wiped folder", isoWith((image) => image.fill(0, 20 * 2048, 21 * 2048)), /folder is blank/],
  ["a file past the end", isoWith((image, record) => image.writeUInt32LE(9999, record + 2)), /cut short/],
  ["a file in several extents", isoWith((image, record) => image.writeUInt8(0x80, record + 25)), /several pieces/],
  ["a Rock Ridge area that leads to itself", isoWith(loopRockRidge), /never ends/],
];
for (const [name, image, message] of DAMAGE) {
  test(`${name} is refused`, () => assert.rejects(readAll(image), { code: "refused", message }));
}
