import { watch } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { activityOf, type Row } from "./figures.ts";
import { largeNetwork, NETWORK, podLinks, qemuNode, scoped } from "./scenes.ts";

// What it costs when pods come and go, and nothing of the node's own changes.

const PODS = 100;
/** Long enough for the agent to take each change by itself. */
const PAUSE_MS = 15;

/** The agent has collected the garbage of its start by then. */
const SETTLE_MS = 15_000;

function churnBeside(network: string) {
  return scoped(async (scope) => {
    const scene = await qemuNode(scope, { network });
    const { node, root } = scene;
    await scene.start();
    node.finishBoot();
    node.addForeign({ links: podLinks(PODS) });
    await delay(SETTLE_MS);

    let writes = 0;
    const watcher = watch(join(root.path, "run/talos-guest-agent"), () => writes++);
    scope.after(() => watcher.close());
    const before = activityOf(scene.pid).cpuMs;
    for (let pod = 0; pod < PODS; pod++) {
      node.addForeign({ links: podLinks(1, PODS + pod) });
      await delay(PAUSE_MS);
      node.removeForeign(`lxc${pod}`);
      await delay(PAUSE_MS);
    }
    const cpuMs = (activityOf(scene.pid).cpuMs - before) / (2 * PODS);
    return { cpuMs, writes };
  });
}

export async function churn(): Promise<Row[]> {
  const [plain, routed] = [await churnBeside(NETWORK), await churnBeside(largeNetwork({ routes: 2000 }).network)];
  return [
    { what: `CPU for a pod link that comes or goes, among ${PODS}`, unit: "ms", value: plain.cpuMs, most: 0.5 },
    { what: "The same beside 2,000 routes", unit: "ms", value: routed.cpuMs, most: 0.5 },
    { what: `Changes in \`/run\` over ${2 * PODS} of those`, unit: "events", value: plain.writes, most: 0 },
  ];
}
