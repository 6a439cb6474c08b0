import "../rigs/loopback.ts";
import { readFileSync } from "node:fs";
import { baseConfig } from "../fakes/machined/configs.ts";
import { OVERSIZED_BURIED_CONFIGS, OVERSIZED_SOURCES, OVERSIZED_USER_DATA } from "../generators/oversized-sources.ts";
import { startRig } from "../rigs/agent.ts";

// What it costs the service to refuse or pass over a source that is past a limit, from its start to its status.

const TARGET = { ms: 3000, mib: 200 };

const MS_PER_TICK = 10;

/** Under a wrapper, the agent is that program's child. */
function usageOf(pid: number, isWrapped: boolean) {
  const agent = isWrapped ? readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim() : pid;
  const [user, system] = readFileSync(`/proc/${agent}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13);
  const peakKib = /^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${agent}/status`, "utf8"))?.[1];
  return { cpuMs: (Number(user) + Number(system)) * MS_PER_TICK, mib: Math.round(Number(peakKib) / 1024) };
}

const SCENES = [
  ...OVERSIZED_SOURCES.map(([name, , arrange]) => ({ name, arrange, config: baseConfig(), state: "refused" })),
  ...OVERSIZED_USER_DATA.map(([name, arrange]) => ({ name, arrange, config: baseConfig(), state: "applied" })),
  ...OVERSIZED_BURIED_CONFIGS.map(([name, , arrange]) => ({ name, arrange, config: undefined, state: "refused" })),
];

const rows = {};
// An argument chooses the scenes that have it in their name.
for (const { name, arrange, config, state } of SCENES.filter(({ name }) => name.includes(process.argv[2] ?? ""))) {
  const endings: (() => unknown)[] = [];
  const scope = { after: (action) => endings.push(action) };
  try {
    const rig = await startRig({ config }, scope);
    const options = await arrange(rig.root, scope);
    const start = performance.now();
    const agent = rig.startAgent(options);
    await agent.waitForStatus(state);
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
