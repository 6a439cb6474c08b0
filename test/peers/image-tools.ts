import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Files } from "../rigs/drives.ts";

// Images made by the real tools, which test/peers/vm.sh installs.

const MIB = 2 ** 20;

type Run = (command: string, input?: string) => void;

/** Runs `make` in a scratch folder that has the files in `files/`, and returns the file `image`. */
function inScratch(files: Files, make: (run: Run, folder: string) => void): Buffer {
  const folder = mkdtempSync(join(tmpdir(), "image-"));
  try {
    mkdirSync(join(folder, "files"));
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, "files", name)), { recursive: true });
      writeFileSync(join(folder, "files", name), content);
    }
    const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, MTOOLS_SKIP_CHECK: "1" };
    make((command, input) => execFileSync("sh", ["-ec", command], { cwd: folder, env, input, stdio: "pipe" }), folder);
    return readFileSync(join(folder, "image"));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** `command` is a writer with its options, such as `genisoimage -R -V cidata`. */
export function writeIso(command: string, files: Files): Buffer {
  return inScratch(files, (run) => run(`${command} -o image files`));
}

/** `format` is shell commands that put a file system on the file `image`, such as `mkfs.fat -n CIDATA image`. */
export function writeFat(format: string, files: Files, sizeMib = 1): Buffer {
  return inScratch(files, (run, folder) => {
    run(`truncate -s ${sizeMib}M image; ${format}`);
    if (readdirSync(join(folder, "files")).length > 0) run("mcopy -s -i image files/* ::");
  });
}

/** A disk with one partition for each volume. Past the third, those of an MBR are logical ones. */
export function writeDisk(table: "dos" | "gpt", volumes: readonly Uint8Array[]): Buffer {
  const script = [`label: ${table}`];
  const offsets: number[] = [];
  let end = 0;
  for (const [index, { length }] of volumes.entries()) {
    if (table === "dos" && index === 3) script.push(`start=${end / 512}, type=5`);
    offsets.push(end + MIB);
    script.push(`start=${(end + MIB) / 512}, size=${Math.ceil(length / 512)}`);
    end += MIB + Math.ceil(length / MIB) * MIB;
  }
  const disk = inScratch({}, (run) => run(`truncate -s ${end + MIB} image; sfdisk image`, `${script.join("\n")}\n`));
  for (const [index, volume] of volumes.entries()) disk.set(volume, offsets[index]);
  return disk;
}
