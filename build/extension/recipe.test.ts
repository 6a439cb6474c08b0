// extension/recipe/ is the folder that siderolabs/extensions would take. test/e2e/extension-recipe.test.ts runs it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { renderRecipe } from "../../test/fakes/recipe.ts";
import { NAME, TOP, VERSION } from "../project.ts";

const read = (file) => readFileSync(join(TOP, "extension", file), "utf8");

test("the recipe's manifest is ours, with the tier before its description", () => {
  const ours = parse(read("manifest.yaml"));
  ours.metadata.description = `[contrib] ${ours.metadata.description}`;
  assert.deepEqual(parse(renderRecipe("manifest.yaml.tmpl")), ours);
});

test("the recipe's service spec is ours", () => {
  assert.equal(read(`recipe/${NAME}.yaml`), read(`${NAME}.yaml`), `copy extension/${NAME}.yaml to extension/recipe/`);
});

test("the recipe repacks this version's image, under our name", () => {
  const { name, dependencies } = parse(renderRecipe("pkg.yaml"));
  assert.equal(name, NAME);
  assert.equal(dependencies[1].image.split("@")[0].split("/").at(-1), `${NAME}:${VERSION}`);
});

test("the report-only schematic quotes the patch that makes its setting last", () => {
  const schematic = read("schematics/report-only.yaml");
  const patch = parse(read("patches/report-only.yaml"));
  assert.deepEqual(parse(schematic.match(/(?<=^# {3}).*/gm).join("\n")), patch);
  assert.deepEqual(parse(schematic).customization.extraKernelArgs, [`talos.environment=${patch.environment[0]}`]);
});
