import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { DEFAULT_MAC } from "../fakes/machined/options.ts";
import { succeed } from "../rigs/scratch.ts";
import { inTurns, type Row, timed } from "./figures.ts";
import { qemuNode, scoped, toolsGuest, vmwareNode } from "./scenes.ts";

// How soon the hypervisor knows an address: after a start, and after a change.

const TOOLS_POLL_MS = 30_000;

const startOf = (create) => () => scoped(async (scope) => timed((await create(scope)).start));

export async function start(): Promise<Row[]> {
  const emptyNode = () => timed(() => once(spawn(process.execPath, ["/dev/null"], { env: {} }), "close"));
  const [empty, qemu, vmware] = await inTurns(21, emptyNode, startOf(qemuNode), startOf(vmwareNode));
  const what = "Start to address applied and reported";
  const common = { unit: "ms", beside: ["empty Node", empty] };
  return [
    { what: `${what}, QEMU`, value: qemu, ...common, mostRatio: 4.5 },
    { what: `${what}, VMware`, value: vmware, ...common, mostRatio: 8 },
    { what: "The same", unit: "ms", value: vmware, beside: ["open-vm-tools", await startOf(toolsGuest)()] },
  ];
}

export function change(): Promise<Row[]> {
  return scoped(async (scope) => {
    const [qemu, vmware, tools] = [await qemuNode(scope), await vmwareNode(scope), await toolsGuest(scope)];
    let last = 1;
    const changeOn = (scene) => async () => {
      const ip = `198.51.100.${++last}`;
      // A quiet moment first, so that the agent is asleep and polls as slowly as it ever does.
      await delay(400);
      return timed(() => {
        const told = scene.told(ip);
        scene.node.setNics([{ name: "eth0", mac: DEFAULT_MAC }, leasedNic(ip)]);
        return told;
      });
    };
    for (const scene of [qemu, vmware]) {
      await scene.start();
      scene.node.finishBoot();
    }
    const [onQemu, onVmware] = await inTurns(31, changeOn(qemu), changeOn(vmware));

    // It looks every 30 s, so a change halfway between two looks is the median one.
    await tools.start();
    await delay(TOOLS_POLL_MS / 2);
    succeed(["nsenter", `--net=/proc/${tools.pid}/ns/net`, "ip", "address", "add", "198.51.100.1/24", "dev", "eth0"]);
    const beside = ["open-vm-tools", await timed(() => tools.told("198.51.100.1"))];
    return [
      { what: "Address change to report, QEMU", unit: "ms", value: onQemu, most: 20 },
      { what: "Address change to report, VMware", unit: "ms", value: onVmware, beside, most: 20 },
    ];
  });
}

function leasedNic(ip: string) {
  return { name: "eth1", mac: "00:50:56:aa:00:02", lease: { address: `${ip}/24` } };
}
