import { watch } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { activityOf, type Row } from "./figures.ts";
import { podLinks, qemuNode, scoped } from "./scenes.ts";

// What it costs when pods come and go, and nothing of the node's own changes.

const PODS = 100;
/** Long enough for the agent to take each change by itself. */
const PAUSE_MS = 15;

export function churn(): Promise<Row[]> {
  return scoped(async (scope) => {
    const scene = await qemuNode(scope);
    const { node, root } = scene;
    await scene.start();
    node.finishBoot();
    node.addForeign({ links: podLinks(PODS) });
    await delay(1000);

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
    return [
      { what: `CPU for a pod link that comes or goes, among ${PODS}`, unit: "ms", value: cpuMs },
      { what: `Changes in \`/run\` over ${2 * PODS} of those`, unit: "events", value: writes, most: 0 },
    ];
  });
}
