import { setTimeout as delay } from "node:timers/promises";
import { startQemuGa } from "../peers/qemu-ga.ts";
import { QemuClient, request } from "../rigs/qemu-client.ts";
import { inTurns, median, memoryOf, type Row, timed } from "./figures.ts";
import { podLinks, qemuNode, scoped } from "./scenes.ts";

// The cost of QEMU requests: one by one beside qemu-ga, and in memory after very many.

const PING = "guest-ping";
const INTERFACES = "guest-network-get-interfaces";

/** The median round trip in microseconds. The reply is not decoded, so a long one costs the client little. */
async function roundTrip(client: QemuClient, command: string, count: number): Promise<number> {
  const text = request(command);
  const times = [];
  for (let n = 0; n < count; n++) {
    times.push(
      await timed(async () => {
        client.send(text);
        if (!(await client.line()).startsWith('{"return"')) throw new Error(`${command} failed`);
      }),
    );
  }
  return median(times) * 1000;
}

async function runningNode(scope, pods: number) {
  const scene = await qemuNode(scope);
  await scene.start();
  scene.node.finishBoot();
  scene.node.addForeign({ links: podLinks(pods) });
  await delay(1000);
  return scene;
}

export async function requests(): Promise<Row[]> {
  const rows = [];
  for (const pods of [0, 250]) {
    await scoped(async (scope) => {
      const { qga } = await runningNode(scope, pods);
      const peer = await startQemuGa({ podLinks: pods });
      scope.after(peer.stop);
      const clients = [qga, await QemuClient.connect(peer.socket)];
      for (const command of [PING, INTERFACES]) {
        const count = pods > 0 && command === INTERFACES ? 5 : 100;
        const [value, theirs] = await inTurns(41, ...clients.map((client) => () => roundTrip(client, command, count)));
        const what = `\`${command}\`${pods > 0 ? `, ${pods} pod links` : ""}`;
        rows.push({ what, unit: "µs", value, beside: ["qemu-ga", theirs], mostRatio: 1 });
      }
    });
  }
  return rows;
}

export function soak(): Promise<Row[]> {
  return scoped(async (scope) => {
    const { node, qga, pid } = await runningNode(scope, 30);
    const commands = [PING, INTERFACES, "guest-info", "guest-get-osinfo", "guest-get-host-name"];
    let next = 30;
    /** 100,000 requests, among which 500 pods come and 500 go. Memory rises and falls with V8's collections. */
    const peakOfRound = async () => {
      let peak = 0;
      for (let step = 0; step < 500; step++, next++) {
        node.addForeign({ links: podLinks(1, next) });
        for (const command of commands) await roundTrip(qga, command, 20);
        node.removeForeign(`lxc${next - 30}`);
        for (const command of commands) await roundTrip(qga, command, 20);
        if (step % 10 === 9) peak = Math.max(peak, memoryOf(pid).resident);
      }
      return peak;
    };
    const peaks = [];
    while (peaks.length < 16) peaks.push(await peakOfRound());
    const [early, late] = [Math.max(...peaks.slice(0, 8)), Math.max(...peaks.slice(8))];
    return [
      { what: "Peak memory in 100,000 requests and 1,000 link changes", unit: "MiB", value: peaks[0], most: 100 },
      {
        what: "In rounds 9 to 16 of that",
        unit: "MiB",
        value: late,
        beside: ["rounds 1 to 8", early],
        mostRatio: 1.02,
      },
    ];
  });
}
