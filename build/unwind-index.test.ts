import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { dropUnwindIndex } from "./unwind-index.ts";

// `backtrace` finds each frame as an exception does, and needs no C++ compiler.
const SOURCE = `
#include <execinfo.h>
#include <stdio.h>
int depth(int n) { void *frames[64]; return n ? depth(n - 1) : backtrace(frames, 64); }
int main(void) { printf("%d", depth(20)); }
`;

test("a program's stack still unwinds without the index", (t) => {
  const folder = mkdtempSync(join(tmpdir(), "unwind-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const program = join(folder, "program");
  writeFileSync(`${program}.c`, SOURCE);
  execFileSync("gcc", ["-o", program, `${program}.c`]);
  const [bytes, frames] = [readFileSync(program), Number(execFileSync(program))];
  assert.ok(frames > 20);

  dropUnwindIndex(program);
  assert.notDeepEqual(readFileSync(program), bytes);
  assert.equal(Number(execFileSync(program)), frames);
});
