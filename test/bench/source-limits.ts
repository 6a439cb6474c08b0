import { readFileSync } from "node:fs";
import { startRig } from "../fakes/agent.ts";
import { baseConfig } from "../fakes/machined/configs.ts";
import { OVERSIZED_SOURCES } from "../fakes/oversized-sources.ts";

// What it costs the service to refuse a source that is past a limit, from its start to its status.

const TARGET = { ms: 3000, mib: 200 };

/** Under a wrapper, the agent is that program's child. */
function peakMib(pid: number, isWrapped: boolean): number {
  const agent = isWrapped ? readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim() : pid;
  return Math.round(Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${agent}/status`, "utf8"))?.[1]) / 1024);
}

const rows = {};
for (const [name, , arrange] of OVERSIZED_SOURCES) {
  const endings: (() => unknown)[] = [];
  const scope = { after: (action) => endings.push(action) };
  try {
    const rig = await startRig({ config: baseConfig() }, scope);
    const options = await arrange(rig.root, scope);
    const start = performance.now();
    const agent = rig.startAgent(options);
    await agent.waitForStatus("refused");
    const ms = Math.round(performance.now() - start);
    const mib = peakMib(agent.process.pid, options?.wrapper !== undefined);
    rows[name] = { ms, "peak MiB": mib, "within 3 s and 200 MiB": ms <= TARGET.ms && mib <= TARGET.mib };
  } finally {
    for (const end of endings) await end();
  }
}
console.table(rows);
