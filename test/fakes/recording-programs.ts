import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../rigs/scratch.ts";

/**
 * Programs that only record how they were called, ahead of any real ones on PATH. One whose first argument is
 * `$FAIL_AT` fails, and one whose last is `-` has its input recorded too.
 */
export function recordingPrograms(test, ...names: string[]) {
  const folder = scratchFolder(test);
  const log = join(folder, "calls");
  writeFileSync(log, "");
  const script = `#!/bin/sh
printf '%s\\0' "$(basename "$0")" "$@" >>'${log}'
for last; do :; done
if [ "$last" = - ]; then cat; printf '\\0'; fi >>'${log}'
printf '\\036' >>'${log}'
[ "$1" != "\${FAIL_AT-}" ]
`;
  for (const name of names) writeFileSync(join(folder, name), script, { mode: 0o755 });
  const split = (text: string, end: string) => text.split(end).slice(0, -1);
  return {
    folder,
    PATH: `${folder}:${process.env.PATH}`,
    calls: () => split(readFileSync(log, "utf8"), "\x1e").map((call) => split(call, "\0")),
  };
}
