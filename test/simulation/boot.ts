import type { ConfigJudge } from "./config-judge.ts";
import type { Edition } from "./metadata.ts";
import type { AgentMode } from "./user-config.ts";
import type { World } from "./world.ts";

/** What a reboot clears. */
export interface Boot {
  run: { facts?: string };
  judge: ConfigJudge;
  /** The network that the agent could read for as long as metadata counted, or else the one on record. */
  owed: Edition | undefined;
  /** The kubelet has run through a calm spell, so the agent knows of it. */
  hasJoined: boolean;
  /** The host's metadata stated a network when the boot began. */
  beganWithNetwork: boolean;
  /** From the start of the kubelet until the CRI stops. */
  runsPods: boolean;
  isGoingDown: boolean;
  /** At some time, the metadata was not valid or named a NIC that is not there. */
  sawBadMetadata: boolean;
  agentStartedAt?: number;
  /** The mode of this boot's first config. */
  firstMode?: AgentMode;
}

/** Sets the steps of a boot going, in any order that Talos could take them in. */
export function scheduleBoot(world: World, startAgent: () => void): void {
  const { node, random, machine, findings, boot, scenario } = world;
  const step = (what: string, action: () => void) => {
    world.disturb();
    findings.note(what);
    action();
  };
  const within = (longestMs: number, what: string, action: () => void) =>
    world.later(random.duration(longestMs), () => step(what, action));

  for (const nic of machine.nics)
    within(random.chance(15) ? 90_000 : 1000, `${nic.name} appears`, () => node.addNic(nic));
  if (world.hasAgent) within(2000, "the agent starts", startAgent);
  within(2000, "META is loaded", () => {
    node.loadMeta();
    within(random.chance(10) ? 40_000 : 3000, "Talos looks for a config", () => {
      node.acquireConfig();
      boot?.judge.loaded(node.config);
    });
  });
  const startKubelet = () => {
    node.finishBoot();
    world.kubeletStarted();
  };
  // The kubelet waits for a config, a name and a node IP.
  const join = () => {
    if (boot?.isGoingDown) return;
    if (node.config && node.nodeName && node.nodeIp) step("the kubelet starts", startKubelet);
    else world.later(random.duration(20_000) + 1000, join);
  };
  world.later(scenario.kubeletAfterMs + random.duration(60_000), join);
}
