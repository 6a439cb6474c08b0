import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";

export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** Makes a file under another name first, so that a test that is running it never meets half of it. */
export async function replaceFile(file: string, make: (temporary: string) => unknown): Promise<void> {
  mkdirSync(path.dirname(file), { recursive: true });
  const temporary = path.join(path.dirname(file), `.${path.basename(file)}.${process.pid}`);
  try {
    await make(temporary);
    renameSync(temporary, file);
  } finally {
    rmSync(temporary, { force: true });
  }
}

/** Runs `make` unless the last run had the same inputs and its outputs are still there. */
export async function unlessCurrent(
  outputs: readonly [string, ...string[]],
  inputs: readonly (string | Uint8Array)[],
  make: () => unknown,
): Promise<void> {
  const stamp = path.join(path.dirname(outputs[0]), `.${path.basename(outputs[0])}.inputs`);
  const digest = sha256(inputs.map(sha256).join());
  if ([stamp, ...outputs].every(existsSync) && readFileSync(stamp, "utf8") === digest) return;
  rmSync(stamp, { force: true });
  await make();
  writeFileSync(stamp, digest);
}
