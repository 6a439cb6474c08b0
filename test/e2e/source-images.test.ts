import assert from "node:assert/strict";
import { test } from "node:test";
import { writeDisk, writeFat, writeIso } from "../peers/image-tools.ts";
import { IMAGE_FILES, insert } from "../rigs/drives.ts";
import { found, refusal, scratchSources } from "../rigs/sources.ts";

// Several clusters and sectors long, with no two alike.
const LONG = `#cloud-config\n${Array.from({ length: 30_000 }, (_, line) => `# ${line}\n`).join("")}`;
const FILES = { ...IMAGE_FILES, "user-data": LONG };
const others = (count, name) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`${at} ${name}`, "x"]));
/** The wanted files come after a folder's first sectors. */
const CROWDED = { ...others(150, "is a long name.txt"), ...FILES };
const CONFIG_DRIVE = { "meta_data.json": "{}", "network_data.json": '{"links": []}', "user-data": LONG };
const CONFIG_DRIVE_TREE = Object.fromEntries(
  Object.entries(CONFIG_DRIVE).map(([name, text]) => [`openstack/latest/${name.replace("-", "_")}`, text]),
);

function lookAt(t, image) {
  const { root, look } = scratchSources(t);
  insert(root, image, "vdb");
  return look();
}

for (const writer of ["genisoimage", "xorriso -as mkisofs"]) {
  const plain = writer === "genisoimage" ? "" : "--norock";
  for (const options of ["-R -J", "-R", `${plain} -J`, plain, `${plain} -iso-level 3`, `${plain} -iso-level 4`]) {
    test(`${writer} ${options.trim()}`, async (t) => {
      for (const label of ["cidata", "CIDATA"]) {
        assert.deepEqual(found(await lookAt(t, writeIso(`${writer} ${options} -V ${label}`, CROWDED))).files, FILES);
      }
      const drive = writeIso(`${writer} ${options} -V config-2`, CONFIG_DRIVE_TREE);
      assert.deepEqual(found(await lookAt(t, drive)).files, CONFIG_DRIVE);
    });
  }
}

test("Rock Ridge names that go on in a continuation area", async (t) => {
  const image = writeIso("genisoimage -R -V cidata", { ...others(20, "x".repeat(240)), ...FILES });
  assert.deepEqual(found(await lookAt(t, image)).files, FILES);
});

test("a hybrid ISO, whose partition holds the same volume again", async (t) => {
  const image = writeIso("xorriso -as mkisofs -R -J -V cidata -partition_offset 16", FILES);
  assert.deepEqual(found(await lookAt(t, image)).files, FILES);
});

test("a symbolic link is refused, not read as an empty file", async (t) => {
  const image = writeIso("ln -s other files/network-config; genisoimage -R -V cidata", { "meta-data": "a: 1" });
  assert.match(refusal(await lookAt(t, image)), /network-config: the file is a symbolic link/);
});

/** Leaves gaps in the allocation table, for the next file to be spread over. */
const GAPS = "for n in $(seq 40); do echo x | mcopy -i image - ::g$n.$((n % 2)); done; mdel -i image '::*.1'";
const FORMATS = [
  ["mkfs.fat -F 12 -n CIDATA image", 2],
  ["mkfs.fat -F 12 -n cidata image", 16],
  ["mkfs.fat -F 16 -n CIDATA image", 16],
  ["mkfs.fat -F 16 -S 4096 -s 1 -n cidata image", 32],
  ["mkfs.fat -F 32 -n CIDATA image", 40],
  ["mkfs.fat -F 32 -f 1 -n cidata image", 40],
  ["mkfs.fat --mbr=y -n CIDATA image", 2],
  ["mkfs.fat -n OTHER image; fatlabel image CIDATA", 2],
  ["mkfs.fat image; mlabel -i image ::cidata", 2],
  ["mformat -C -f 1440 -v CIDATA -i image ::", 1],
  ["mformat -F -v cidata -i image ::", 40],
  ["genisoimage -V OLD -o image files; truncate -s 40M image; mkfs.fat -F 32 -n CIDATA image", 1],
  [`mkfs.fat -F 12 -s 1 -n CIDATA image; ${GAPS}`, 1],
];
for (const [format, sizeMib] of FORMATS) {
  test(format, async (t) => {
    const files = sizeMib === 1 ? FILES : CROWDED;
    assert.deepEqual(found(await lookAt(t, writeFat(format, files, sizeMib))).files, FILES);
  });
}

test("config drives on FAT", async (t) => {
  for (const options of ["-F 12 -n config-2", "-F 16 -n CONFIG-2", "-F 32 -n config-2"]) {
    const image = writeFat(`mkfs.fat ${options} image`, CONFIG_DRIVE_TREE, 40);
    assert.deepEqual(found(await lookAt(t, image)).files, CONFIG_DRIVE);
  }
});

for (const [table, last] of Object.entries({ dos: 6, gpt: 5 })) {
  test(`partitions in a ${table} table`, async (t) => {
    const other = writeFat("mkfs.fat -n EFI image", { "meta-data": "a: 1" });
    const fat = writeFat("mkfs.fat -n CIDATA image", FILES);
    const kind = "disk";
    const first = await lookAt(t, writeDisk(table, [writeIso("genisoimage -R -V cidata", FILES), other]));
    assert.deepEqual(found(first), { kind, origin: "/dev/vdb (partition 1)", files: FILES });
    const later = await lookAt(t, writeDisk(table, [other, other, other, other, fat]));
    assert.deepEqual(found(later), { kind, origin: `/dev/vdb (partition ${last})`, files: FILES });
    const rival = writeFat("mkfs.fat -n CIDATA image", IMAGE_FILES);
    assert.match(refusal(await lookAt(t, writeDisk(table, [fat, rival]))), /1\) and .*2\): ambiguous: .* in user-data/);
    assert.match(refusal(await lookAt(t, writeDisk(table, Array(5).fill(fat)))), /limit of 4 volumes/);
  });
}
