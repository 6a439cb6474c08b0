import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { parseAllDocuments, stringify } from "yaml";
import { configSpellings, SPELLED_DOCUMENTS } from "../generators/config-spellings.ts";
import { Root } from "../rigs/agent.ts";
import { accepted, staticNetwork, tryPlan } from "../rigs/planning.ts";
import { succeed } from "../rigs/scratch.ts";

const TALOSCTL = process.env.TALOSCTL ?? join(import.meta.dirname, "../../_out/peers/conda/bin/talosctl");

test("talosctl reads every generated spelling as the same config, before our edit and after it", (t) => {
  const root = new Root();
  t.after(() => root.remove());
  const path = join(root.path, "config.yaml");
  /** A patch that changes nothing makes talosctl decode the config and write it anew. */
  const asTalosReads = (text) => {
    writeFileSync(path, text);
    const rewritten = succeed([TALOSCTL, "machineconfig", "patch", path, "--patch", "machine: {type: worker}"]);
    return parseAllDocuments(rewritten).map((document) => document.toJS());
  };
  const edited = (text) => accepted(tryPlan(text, { network: staticNetwork() })).next.text;
  const plain = SPELLED_DOCUMENTS.map((document) => stringify(document)).join("---\n");
  const [before, after] = [asTalosReads(plain), asTalosReads(edited(plain))];
  assert.deepEqual(after[0].machine.network.interfaces[1].addresses, ["192.0.2.21/24"]);
  const property = fc.property(configSpellings, (text) => {
    assert.deepEqual(asTalosReads(text), before);
    assert.deepEqual(asTalosReads(edited(text)), after);
  });
  fc.assert(property, { seed: 20261226, numRuns: Number(process.env.RUNS ?? 60), endOnFailure: true });
});
