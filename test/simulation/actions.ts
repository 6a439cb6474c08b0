import { parseAllDocuments, stringify } from "yaml";
import { hostCidr } from "../../agent/src/model/address.ts";
import type { Mode } from "../fakes/machined/node.ts";
import { Status } from "../fakes/machined/status.ts";
import { type Kind, TYPES } from "../fakes/machined/store.ts";
import { withChange } from "./scenario.ts";
import { hasApplied, type World } from "./world.ts";

// What can happen to a node. Each action may return a word for the trace.

function userWrites(world: World, how: "apply" | "reapply" | "patch", mode: Mode): string {
  const { node, random, file, scenario } = world;
  const { config } = node;
  if (config === undefined && (node.stage !== "maintenance" || mode !== "no-reboot")) return "(no config yet)";
  const change = how === "reapply" ? undefined : ++file.last;
  const isPatch = how === "patch" && config !== undefined;
  let text: string;
  if (isPatch) {
    // talosctl re-encodes the config and drops its comments. An editor does not.
    text = withChange(random.chance(50) ? config : reEncoded(config), file.last);
  } else {
    // A whole file may also take an earlier change back.
    const changes = [...file.changes.slice(-random.pick([1, 3])), ...(change ? [change] : [])];
    if (mode === "no-reboot" && change) file.changes = changes;
    text = scenario.userConfig(change ? changes : file.changes, !change || random.chance(85));
  }
  const tryMs = random.duration(90_000);
  world.writeBudget += 1;
  world.boot?.judge.userWrites(text, mode, isPatch);
  if (mode === "try") world.later(tryMs, () => world.disturb());
  node.applyAsUser(text, mode, tryMs);
  return `change.${change ?? "none"}${mode === "try" ? ` for ${tryMs} ms` : ""}`;
}

function reEncoded(text: string): string {
  const documents = parseAllDocuments(text).map((document) => document.toJS());
  return documents.map((value) => stringify(value, { indent: 4, lineWidth: 0, compat: "yaml-1.1" })).join("---\n");
}

function moveVip(world: World): string {
  const { node, scenario, random } = world;
  const held = random.chance(65);
  world.writeBudget += 1;
  node.holdVip(scenario.vips[0], held);
  return held ? "here" : "away";
}

function moveKubeVip(world: World): string {
  const { node, scenario } = world;
  const address = hostCidr(scenario.vips[1]);
  const held = node.addresses().includes(address);
  world.writeBudget += 1;
  node.removeForeign(address);
  if (!held) node.addForeign({ addresses: [{ link: scenario.nics[0]?.name ?? "", address }] });
  return held ? "away" : "here";
}

/** An agent that has yet to apply the metadata can no longer be held to it. */
function afterHostChange({ boot, hypervisor, process }: World): void {
  const isApplied = hasApplied(process?.agent.view.current);
  if (boot && !hypervisor.offersMetadata && !isApplied) boot.owesAddresses = false;
}

const USER_WRITES = {
  apply: (world: World) => userWrites(world, "apply", "no-reboot"),
  reapply: (world: World) => userWrites(world, "reapply", "no-reboot"),
  patch: (world: World) => userWrites(world, "patch", "no-reboot"),
  try: (world: World) => userWrites(world, world.random.pick(["apply", "patch"] as const), "try"),
  stage: (world: World) => userWrites(world, world.random.pick(["apply", "patch"] as const), "staged"),
};

const FAULTS: Record<string, (world: World) => unknown> = {
  kill(world) {
    world.writeBudget += 1;
    world.process?.kill(world.random.chance(30) ? 0 : world.random.duration(40));
  },
  hang(world) {
    const ms = world.random.duration(400_000);
    world.writeBudget += 1;
    world.machined.api.hang();
    world.outage(ms, () => world.machined.api.resume());
    return ms;
  },
  restartMachined(world) {
    const ms = world.random.duration(60_000);
    world.writeBudget += 1;
    world.machined.setReachable(false);
    world.boot?.judge.blinded();
    world.outage(ms, () => {});
    return ms;
  },
  breakWatches({ node, random, boot }) {
    boot?.judge.blinded();
    const kind = random.pick([undefined, "config", random.pick(Object.keys(TYPES))]) as Kind | undefined;
    node.breakWatches(kind, random.pick(["errored", "status"] as const));
    return kind ?? "all";
  },
  failCall({ machined, node, random }) {
    const method = random.pick(["ApplyConfiguration", "List", "Watch", "Version", "MetaWrite", "MetaDelete"]);
    const code = random.pick([Status.internal, Status.unknown, Status.unavailable, Status.failedPrecondition]);
    machined.api.failNext(method, code, `diff:\n${node.config}`);
    return `${method} ${code}`;
  },
  refuse(world) {
    world.refusals++;
  },
  reboot(world) {
    world.powerOff();
    // Long enough for every request on its way to find the node gone.
    world.later(3000, () => world.powerOn());
  },
  jumpClock(world) {
    const ms = world.random.duration(3_600_000);
    world.writeBudget += 1;
    world.outage(ms, () => {});
    world.boot?.judge.blinded();
    world.clock.jump(ms);
    return ms;
  },
};

const SURROUNDINGS: Record<string, (world: World) => unknown> = {
  moveVip,
  moveKubeVip,
  eject(world) {
    world.hypervisor.setMetadata(false);
    afterHostChange(world);
  },
  insert: (world) => world.hypervisor.setMetadata(true),
  loseChannel(world) {
    const ms = world.random.duration(60_000);
    world.hypervisor.setConnected(false);
    afterHostChange(world);
    world.later(ms, () => {
      world.disturb();
      world.hypervisor.setConnected(true);
    });
    return ms;
  },
  startPod({ node, random }) {
    const name = `lxc${random.below(2 ** 20)}`;
    node.addForeign({ links: [{ name, kind: "veth" }], addresses: [{ link: name, address: "10.244.0.1/24" }] });
  },
};

const ACTIONS: Record<string, (world: World) => unknown> = { ...USER_WRITES, ...FAULTS, ...SURROUNDINGS };
export const ACTION_NAMES = Object.keys(ACTIONS);
export const GROUPS = {
  user: Object.keys(USER_WRITES),
  faults: Object.keys(FAULTS),
  surroundings: Object.keys(SURROUNDINGS),
};

export function act(world: World, name: string): void {
  if (world.boot === undefined) return;
  world.disturb();
  world.findings.note(name);
  const line = world.findings.trace.length - 1;
  world.findings.trace[line] += ` ${ACTIONS[name]?.(world) ?? ""}`;
}
