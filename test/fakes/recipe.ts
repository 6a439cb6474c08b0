import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { TOP } from "../../build/project.ts";

/** A file of extension/recipe/ with the values of its vars.yaml filled in, as Sidero's bldr would read it. */
export function renderRecipe(file: string): string {
  const read = (name: string) => readFileSync(join(TOP, "extension/recipe", name), "utf8");
  const variables = parse(read("vars.yaml"));
  return read(file).replace(/\{\{ \.(\w+) \}\}/g, (_, name) => variables[name] ?? assert.fail(`${name} is unset`));
}
