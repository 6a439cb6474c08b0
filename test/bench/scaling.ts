import { setTimeout as delay } from "node:timers/promises";
import { activityOf, inTurns, type Row } from "./figures.ts";
import { CONFIG, IP, podLinks, qemuNode, scoped } from "./scenes.ts";

// Cost against size. Linear growth makes ten times the size cost at most ten times as much, at each of two steps.

const macOf = (n: number) => `00:50:56:aa:${(n + 1).toString(16).padStart(4, "0").replace(/../, "$&:")}`;
const each = (count: number, make: (n: number) => unknown) => Array.from({ length: count }, (_, n) => make(n));
const subnet = (n: number) => `10.${n >> 8}.${n & 255}`;
const nic = (n: number, more = "") =>
  `id${n}: {match: {macaddress: "${macOf(n)}"}, addresses: [${n === 0 ? IP : `${subnet(n)}.2`}/24]${more}}`;
const route = (n: number) => `{to: ${subnet(n)}.0/24, via: 192.0.2.1}`;
const file = (n: number) => `        - {op: create, path: /var/${n}, permissions: 420, content: ${"x".repeat(200)}}\n`;

/** Each has its usual size, and a node of any size. */
const SIZES = {
  "NICs in the metadata": [
    3,
    (count) => ({
      nics: each(count, (n) => ({ name: `eth${n}`, mac: macOf(n) })),
      network: `ethernets: {${each(count, nic)}}`,
    }),
  ],
  "pod links": [30, (count) => ({ pods: count })],
  routes: [10, (count) => ({ network: `ethernets: {${nic(0, `, routes: [${each(count, route)}]`)}}` })],
  "kB of config": [
    Math.round(CONFIG.length / 1000),
    (count) => {
      const files = each(Math.max(1, (count * 1000 - CONFIG.length) / file(0).length), file).join("");
      return { config: CONFIG.replace(/^machine:\n/m, `$&    files:\n${files}`) };
    },
  ],
};

/** The agent's own CPU time from its start until it is at rest. The stand-in's time would blur a clock's. */
const costOf =
  ({ pods = 0, ...options }) =>
  () =>
    scoped(async (scope) => {
      const scene = await qemuNode(scope, options);
      scene.node.addForeign({ links: podLinks(pods) });
      await scene.start();
      for (let last = -1; ; await delay(100)) {
        const { cpuMs } = activityOf(scene.pid);
        if (cpuMs - last < 1) return cpuMs;
        last = cpuMs;
      }
    });

export async function scaling(): Promise<Row[]> {
  const rows = [];
  for (const [name, [usual, node]] of Object.entries(SIZES)) {
    const sizes = [usual, usual * 10, usual * 100];
    const costs = await inTurns(3, ...sizes.map((size) => costOf(node(size))));
    for (const step of [1, 2]) {
      const what = `CPU for a start, ${sizes[step].toLocaleString("en")} ${name}`;
      rows.push({
        what,
        unit: "ms",
        value: costs[step],
        beside: [`${sizes[step - 1]}`, costs[step - 1]],
        mostRatio: 10,
      });
    }
  }
  return rows;
}
