import { startRig } from "./agent.ts";
import { insert } from "./drives.ts";
import { noCloud, staticNetwork } from "./planning.ts";

export const ADDRESS = "192.0.2.21/24";
export const DISC = noCloud(staticNetwork(ADDRESS));

/** Starts a node with a cidata disc of `files` in its drive, and the agent on it. */
export async function startWithDisc(t, options, files = DISC, agentOptions = {}) {
  const rig = await startRig(options, t);
  if (files) insert(rig.root, files);
  return { ...rig, api: rig.machined.api, agent: rig.startAgent(agentOptions) };
}

let witnesses = 0;

/**
 * Resolves once the agent has reacted to all that happened before the call, which lets a test assert that it did
 * nothing. A stray address is the witness: it has to travel through the same watches and loops. It is from the
 * services' subnet, so that Talos never makes it the node IP.
 */
export async function caughtUp({ node }, agent) {
  // The first round wakes a pass, and the second follows its end. A call in the last round may have set off more.
  for (let round = 0, calls = 0; round < 2 || node.calls.length > calls; round++) {
    calls = node.calls.length;
    const address = `10.96.255.${(witnesses++ % 250) + 1}`;
    const { links } = node.network;
    const link = links.findLast(({ type, kind, master }) => type === "ether" && !kind && !master) ?? links.at(-1);
    node.addForeign({ addresses: [{ link: link.name, address: `${address}/32` }] });
    await agent.waitForStatus(({ vips }) => vips.includes(address));
    node.removeForeign(`${address}/32`);
    await agent.waitForStatus(({ vips }) => !vips.includes(address));
  }
}
