import { readFileSync } from "node:fs";
import { baseConfig } from "../fakes/machined/configs.ts";
import { OVERSIZED_SOURCES } from "../generators/oversized-sources.ts";
import { startRig } from "../rigs/agent.ts";

// What it costs the service to refuse a source that is past a limit, from its start to its status.

const TARGET = { ms: 3000, mib: 200 };

const MS_PER_TICK = 10;

/** Under a wrapper, the agent is that program's child. */
function usageOf(pid: number, isWrapped: boolean) {
  const agent = isWrapped ? readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim() : pid;
  const [user, system] = readFileSync(`/proc/${agent}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13);
  const peakKib = /^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${agent}/status`, "utf8"))?.[1];
  return { cpuMs: (Number(user) + Number(system)) * MS_PER_TICK, mib: Math.round(Number(peakKib) / 1024) };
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
    const { cpuMs, mib } = usageOf(agent.process.pid, options?.wrapper !== undefined);
    rows[name] = {
      ms,
      "CPU ms": cpuMs,
      "peak MiB": mib,
      "within 3 s and 200 MiB": ms <= TARGET.ms && mib <= TARGET.mib,
    };
  } finally {
    for (const end of endings) await end();
  }
}
console.table(rows);
