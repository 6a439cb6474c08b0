import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { replaceFile } from "./outputs.ts";
import { BUILD_TIME } from "./project.ts";
import { run } from "./run.ts";

export interface TreeFile {
  readonly path: string;
  /** A folder has none. */
  readonly content?: string | Uint8Array;
  readonly executable?: boolean;
}

/** Writes a tar whose bytes depend on the files alone: not on their order, the clock, the user or the umask. */
export async function writeTar(output: string, files: readonly TreeFile[]): Promise<void> {
  await replaceFile(output, (temporary) => {
    const tree = mkdtempSync(`${temporary}.`);
    try {
      for (const { path: name, content, executable } of files) {
        const file = path.join(tree, name);
        mkdirSync(content === undefined ? file : path.dirname(file), { recursive: true });
        if (content !== undefined) writeFileSync(file, content, { mode: executable ? 0o700 : 0o600 });
      }
      const top = [...new Set(files.map((file) => file.path.replace(/\/.*/, "")))].sort();
      const order = ["--format=ustar", "--sort=name", `--mtime=${BUILD_TIME}`];
      const access = ["--owner=0", "--group=0", "--numeric-owner", "--mode=a-st,u=rwX,go=rX"];
      run("tar", ["--create", ...order, ...access, "--file", temporary, "--directory", tree, ...top]);
    } finally {
      rmSync(tree, { recursive: true });
    }
  });
}
