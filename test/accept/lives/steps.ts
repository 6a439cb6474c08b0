import assert from "node:assert/strict";
import { assertUndisturbed, NETWORK, namesOf, untilShown, untilWritten } from "../judge.ts";
import type { Lab } from "../life.ts";
import type { Node } from "../node.ts";
import { eventually } from "../programs.ts";
import { type Plan, revision } from "./metadata.ts";

// The steps that several lives share.

/** Makes the owner's whole config, with these patches. */
export type WholeConfig = (...patches: object[]) => string;

export function workerConfig(lab: Lab): WholeConfig {
  return (...patches) => lab.cluster.config("worker", ...patches);
}

export function firstBoot(lab: Lab, node: Node, { network }: Pick<Plan, "network">): Promise<void> {
  return lab.step("with no config and no DHCP, the node has its network and the host knows it", async () => {
    await node.boot();
    await untilShown(node, network);
    const addresses = network.addresses.map((item) => item.split(" ")[0]).sort();
    await eventually(async () => assert.deepEqual((await node.reported()).sort(), addresses));
  });
}

export async function firstConfig(lab: Lab, node: Node, { member }: Pick<Plan, "member">): Promise<void> {
  const join = () =>
    lab.step("the first config gives the kubelet the name and the node IP", async () => {
      await node.apply(lab.cluster.config("worker"));
      await node.untilUp();
      await untilWritten(node);
      await untilShown(node, member);
      // A kubelet that exits at every start would leave the later steps nothing to disturb.
      await eventually(async () => assert.ok((await node.spec("svc kubelet"))?.healthy, "the kubelet is not healthy"));
    });
  await lab.check("the first config disturbs no link, address or route", () => assertUndisturbed(node, join, NETWORK));
}

/** Boots a blank machine, and makes it a worker. */
export function joinAsWorker(lab: Lab, node: Node, { member }: Plan, ...patches: object[]): Promise<void> {
  return lab.step("a new node joins", async () => {
    await node.boot();
    await node.apply(lab.cluster.config("worker", ...patches));
    await node.untilUp();
    await node.untilState("applied");
    await untilShown(node, member);
  });
}

function untilRevision(node: Node, name: string, isInForce = true): Promise<void> {
  const problem = `the config that was sent as ${name} is ${isInForce ? "not" : "still"} in force`;
  return eventually(async () => assert.equal((await node.config()).includes(`revision-${name}`), isInForce, problem));
}

/** Sends a whole config, and waits until the agent has put its entries back into that very config. */
export async function sendWhole(node: Node, config: WholeConfig, name: string): Promise<void> {
  await node.apply(config(revision(name)));
  await untilWritten(node);
  await untilRevision(node, name);
}

/** Tries a whole config. The node must be within reach while the try lasts, and the try must end. */
export async function tryWhole(node: Node, config: WholeConfig): Promise<void> {
  await node.apply(config(revision("try")), "try");
  await untilRevision(node, "try");
  await untilRevision(node, "try", false);
  await untilWritten(node);
}

/** Sends a whole config for the next boot, and takes the node through that boot with its disc gone. */
export async function bootIntoWhole(node: Node, config: WholeConfig, mode: "staged" | "reboot"): Promise<void> {
  await node.machine.ejectDisc();
  // From 1.14, no apply reboots a node.
  const reboots = mode === "reboot" && Number((await node.version()).split(".")[1]) < 14;
  await node.apply(config(revision(mode)), reboots ? "reboot" : "staged");
  await (reboots ? node.untilOff("reboot") : node.stopFromHost("reboot"));
  await node.boot();
  await untilWritten(node);
  await untilRevision(node, mode);
}

export function assertNames(node: Node, ...names: string[]): void {
  const had = namesOf(node);
  assert.deepEqual(had, names, `in this boot the node was called ${had.join(", then ")}`);
}
