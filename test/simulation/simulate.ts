import { ipOf } from "../../agent/src/model/address.ts";
import { act, GROUPS } from "./actions.ts";
import type { Plant } from "./agent-process.ts";
import type { Findings } from "./findings.ts";
import { ownAddresses } from "./report-judge.ts";
import { World } from "./world.ts";

/** Longer than any outage, try or pause between writes, a refusal's included. */
const CALM_MS = 11 * 60_000;

/** Runs the agent through the schedule of one seed, lets all faults end, and judges it throughout. */
export async function simulate(seed: number, plant?: Plant): Promise<Findings> {
  const world = new World(seed, plant);
  const { clock, random, node } = world;
  world.powerOn();
  if (random.chance(40)) armRace(world);
  for (let steps = 2 + random.below(10); steps > 0; steps--) {
    await clock.advance(random.duration(random.chance(70) ? 10_000 : 200_000));
    const kind = random.pick(["race", "user", "user", "faults", "faults", "surroundings", "surroundings"] as const);
    if (random.chance(1)) await fight(world);
    else if (kind !== "race") act(world, random.pick(GROUPS[kind]));
    else {
      armRace(world);
      act(world, "apply");
    }
  }
  await clock.advance(10_000);
  world.races.length = 0;
  world.refusals = 0;
  await clock.advance(CALM_MS);
  if (node.config === undefined) act(world, "apply");
  // A staged change, or a try whose rollback was cancelled, lasts until the next boot.
  if (node.config !== node.stateConfig) act(world, "reboot");
  await clock.advance(CALM_MS);
  const attempts = () => node.applies.filter(({ caller }) => caller !== "user").length;
  const written = attempts();
  await clock.advance(CALM_MS);
  world.disturb();
  const budget = world.scenario.setting === "MODE=report-only" ? 0 : world.writeBudget;
  if (attempts() > Math.min(written, budget)) {
    world.findings.violate(
      "writes bounded",
      `${attempts()} writes of ${budget}, ${attempts() - written} of them at rest`,
    );
  }
  if (node.powerRequests.length > 0) world.findings.violate("no reboot", "a power request");
  checkConverged(world);
  world.powerOff();
  return world.findings;
}

/** Random times would rarely hit the milliseconds around the agent's write, so this aims at its next one. */
function armRace(world: World): void {
  const { random, node } = world;
  world.races.push((write) => {
    const mayInterleave = node.minor <= 12 && node.config !== undefined;
    const order = random.pick(mayInterleave ? ["before", "before", "before", "inside", "around"] : ["before"]);
    world.findings.note(`race: the user writes ${order} the agent's write`);
    if (order === "inside") {
      node.once("saved", () => act(world, "apply"));
      write();
    } else if (order === "around") {
      node.once("saved", write);
      act(world, "apply");
    } else {
      for (let count = random.pick([0, 1, 1, 1, 2]); count > 0; count--) act(world, random.pick(GROUPS.user));
      write();
    }
    for (let count = random.below(3); count > 0; count--) {
      const name = random.pick(random.chance(40) ? GROUPS.user : GROUPS.faults);
      world.later(random.below(3 * world.latencyMs), () => act(world, name));
    }
    if (random.chance(25)) armRace(world);
  });
}

/** A tool that keeps applying a config without the agent's entries. */
async function fight(world: World): Promise<void> {
  const rounds = 40;
  for (let round = 0; round < rounds; round++) {
    act(world, "reapply");
    if (world.boot && round >= 10) world.writeBudget -= 1;
    await world.clock.advance(2000);
  }
}

function checkConverged({ node, scenario, boot, process, hypervisor, findings }: World): void {
  const expect = (holds: unknown, what: string) => holds || findings.violate("converges", what);
  const { status, provisioning } = process?.agent.view.current ?? {};
  const own = ownAddresses(node, scenario);
  const vips = node
    .addresses()
    .map(ipOf)
    .filter((ip) => scenario.vips.includes(ip));
  expect(node.config === node.stateConfig, "the running config is not the saved one");
  expect(status?.addresses.toSorted().join() === own.toSorted().join(), `[${status?.addresses}] for [${own}]`);
  expect(
    hypervisor.shown?.toSorted().join() === own.toSorted().join(),
    `the host has [${hypervisor.shown}] for [${own}]`,
  );
  expect(status?.vips.toSorted().join() === vips.toSorted().join(), `the VIPs [${status?.vips}] for [${vips}]`);
  expect(status?.state !== "waiting" && status?.state !== "refused", `${status?.state}: ${status?.cause}`);
  expect(provisioning === "done", `provisioning is ${provisioning}`);
  if (scenario.setting?.startsWith("VIP_LABEL")) {
    expect(/^ +"?example\.com\/vip"?:/m.test(node.config ?? "") === vips.length > 0, "the VIP's label is wrong");
  }
  if (!boot?.owesAddresses || scenario.setting === "MODE=report-only") return;
  for (const address of scenario.addresses) expect(node.addresses().includes(address), `${address} is missing`);
  expect(node.metaNetwork === undefined, "the META key is left behind");
  expect(status?.state === "applied" || status?.state === "degraded", `${status?.state}: ${status?.cause}`);
}
