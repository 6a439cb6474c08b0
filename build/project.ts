import { readFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const TOP = path.resolve(fileURLToPath(import.meta.url), "../..");
export const OUT = path.join(TOP, "_out");
export const NAME = "talos-guest-agent";
export const VERSION: string = JSON.parse(readFileSync(path.join(TOP, "package.json"), "utf8")).version;

/** A failure that the user can mend, so it is printed without a stack. */
export class BuildError extends Error {}

/** The time on every file and document. It is never the clock's, so that two builds give the same bytes. */
export const BUILD_TIME = new Date(Number(process.env.SOURCE_DATE_EPOCH || 0) * 1000).toISOString().replace(".000", "");
