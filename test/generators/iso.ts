// A small ISO9660 writer (ECMA-119 with Rock Ridge names), for the demo and for tests that have no xorriso.

const SECTOR = 2048;
const PRIMARY_DESCRIPTOR = 16;
/** The two path tables follow the descriptor and its terminator. */
const PATH_TABLES = 18;
const FIRST_FOLDER = 20;
/** 2024-01-01 00:00 UTC, so that the same files give the same image. */
const RECORDED = [124, 1, 1, 0, 0, 0, 0];

interface Node {
  readonly name: string;
  readonly plainName: string;
  readonly parent?: Node;
  readonly children?: Node[];
  content: Buffer;
  sector: number;
}

/** `files` are keyed by path, such as `openstack/latest/meta_data.json`. A folder holds about twenty of them. */
export function makeIso(files: Readonly<Record<string, string | Uint8Array>>, label = "cidata"): Buffer {
  const root: Node = { name: "", plainName: "\0", children: [], content: Buffer.alloc(SECTOR), sector: 0 };
  for (const [path, content] of Object.entries(files)) add(root, path.split("/"), Buffer.from(content));

  // Breadth first and sorted, as the path table demands.
  const nodes = [root];
  for (const node of nodes) nodes.push(...(node.children ?? []).sort((a, b) => (a.plainName < b.plainName ? -1 : 1)));
  const folders = nodes.filter((node) => node.children);
  let sectors = FIRST_FOLDER;
  for (const node of [...folders, ...nodes.filter((node) => !node.children)]) {
    node.sector = sectors;
    sectors += Math.ceil(node.content.length / SECTOR);
  }
  for (const folder of folders) writeFolder(folder);

  // Drives read ahead, and fail on a disc that ends right after its data.
  const image = Buffer.alloc((sectors + 32) * SECTOR);
  const tables = [pathTable(folders, "LE"), pathTable(folders, "BE")];
  image.set(primaryDescriptor(label, root, image.length / SECTOR, tables[0].length), PRIMARY_DESCRIPTOR * SECTOR);
  image.write("\xffCD001\x01", (PRIMARY_DESCRIPTOR + 1) * SECTOR, "latin1");
  for (const [index, table] of tables.entries()) image.set(table, (PATH_TABLES + index) * SECTOR);
  for (const node of nodes) image.set(node.content, node.sector * SECTOR);
  return image;
}

function add(folder: Node, [name, ...rest]: string[], content: Buffer): void {
  const siblings = folder.children ?? [];
  let node = siblings.find((sibling) => sibling.name === name);
  if (node === undefined) {
    const stem = name.toUpperCase().replace(/\W/g, "_").slice(0, 6) + String(siblings.length).padStart(2, "0");
    node =
      rest.length > 0
        ? { name, plainName: stem, parent: folder, children: [], content: Buffer.alloc(SECTOR), sector: 0 }
        : { name, plainName: `${stem}.;1`, parent: folder, content, sector: 0 };
    siblings.push(node);
  }
  if (rest.length > 0) add(node, rest, content);
}

/** ISO9660 stores most numbers in both byte orders. */
function both(value: number, size = 4): Buffer {
  const bytes = Buffer.alloc(size * 2);
  bytes.writeUIntLE(value, 0, size);
  bytes.writeUIntBE(value, size, size);
  return bytes;
}

function systemUse(tag: string, ...parts: (Uint8Array | number[] | string)[]): Buffer {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from(tag), Buffer.from([body.length + 4, 1]), body]);
}

function attributes(node: Node): Buffer {
  return systemUse("PX", both(node.children ? 0o40555 : 0o100444), both(1), both(0), both(0));
}

function record(node: Node, name: string, ...entries: Buffer[]): Buffer {
  const bytes = Buffer.concat([
    Buffer.alloc(2),
    both(node.sector),
    both(node.content.length),
    Buffer.from([...RECORDED, node.children ? 2 : 0, 0, 0]),
    both(1, 2),
    Buffer.from([name.length]),
    Buffer.from(name.length % 2 === 0 ? `${name}\0` : name),
    ...entries,
  ]);
  const padded = Buffer.concat([bytes], bytes.length + (bytes.length % 2));
  padded.writeUInt8(padded.length);
  return padded;
}

function writeFolder(folder: Node): void {
  const announcement = [systemUse("SP", [0xbe, 0xef, 0]), systemUse("ER", [10, 0, 0, 1], "RRIP_1991A")];
  const parent = folder.parent ?? folder;
  const records = Buffer.concat([
    record(folder, "\0", ...(folder.parent ? [] : announcement), attributes(folder)),
    record(parent, "\x01", attributes(parent)),
    ...(folder.children ?? []).map((child) =>
      record(child, child.plainName, attributes(child), systemUse("NM", [0], child.name)),
    ),
  ]);
  if (records.length > SECTOR) throw new Error(`the folder "${folder.name}" has too many entries for one sector`);
  folder.content.set(records);
}

function pathTable(folders: Node[], order: "LE" | "BE"): Buffer {
  const entries = folders.map((folder) => {
    const { length } = folder.plainName;
    const entry = Buffer.alloc(8 + length + (length % 2));
    entry.writeUInt8(length);
    entry[`writeUInt32${order}`](folder.sector, 2);
    entry[`writeUInt16${order}`](folders.indexOf(folder.parent ?? folder) + 1, 6);
    entry.write(folder.plainName, 8);
    return entry;
  });
  return Buffer.concat(entries);
}

function primaryDescriptor(label: string, root: Node, sectors: number, pathTableBytes: number): Buffer {
  const descriptor = Buffer.alloc(SECTOR);
  descriptor.write("\x01CD001\x01");
  descriptor.fill(" ", 8, 72).write(label, 40, 32);
  descriptor.set(both(sectors), 80);
  descriptor.set(Buffer.concat([both(1, 2), both(1, 2), both(SECTOR, 2), both(pathTableBytes)]), 120);
  descriptor.writeUInt32LE(PATH_TABLES, 140);
  descriptor.writeUInt32BE(PATH_TABLES + 1, 148);
  descriptor.set(record(root, "\0"), 156);
  descriptor.fill(" ", 190, 813);
  descriptor.write(`${"0".repeat(16)}\0`.repeat(4), 813);
  descriptor.writeUInt8(1, 881);
  return descriptor;
}
