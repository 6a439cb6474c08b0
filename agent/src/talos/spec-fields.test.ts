import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { parse, stringify } from "yaml";
import { SpecFields } from "./spec-fields.ts";

const text = fc.string({ unit: fc.constantFrom(..."ab0:/.-,# \n\"'\\[é", "null", "::", "\nnext: ", "- ") });

test("any text that a YAML writer puts in a spec reads as it does in a whole YAML parser", () => {
  const readsBack = (value, items, inner, indentSeq, singleQuote) => {
    const spec = { value, items, nested: { next: inner }, next: 7 };
    const yaml = stringify(spec, { indent: 4, indentSeq, singleQuote, lineWidth: 0 });
    const [fields, whole] = [new SpecFields(yaml), parse(yaml)];
    const read = [fields.text("value"), fields.list("items"), fields.section("nested").text("next")];
    assert.deepEqual([...read, fields.count("next")], [whole.value, whole.items, inner, 7]);
  };
  const word = fc.stringMatching(/^[\w.:]*$/);
  fc.assert(fc.property(text, fc.array(text), word, fc.boolean(), fc.boolean(), readsBack), { seed: 1, numRuns: 500 });
});

test("an absent key is empty, and a value of the wrong shape throws", () => {
  const fields = new SpecFields("list:\n    - a\nword: x\n");
  assert.deepEqual([fields.text("no"), fields.count("no"), fields.list("no")], ["", 0, []]);
  assert.throws(() => fields.text("list"), /not a scalar/);
  assert.throws(() => fields.list("word"), /not a list/);
  assert.throws(() => fields.count("word"), /not a number/);
});
