import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import { OUT } from "../../../build/project.ts";
import type { Life } from "../life.ts";
import { startDhcpServer } from "../network.ts";
import type { Node } from "../node.ts";
import { BOOT_MS, eventually } from "../programs.ts";
import { API_ADDRESS, type Case, generateCases, MACS } from "../recordings/cases.ts";
import {
  configOf,
  derivedFrom,
  isSameOutcome,
  type Outcome,
  RECORDED,
  storedRecordings,
} from "../recordings/recording.ts";

/** Talos's controllers have no end that could be waited for. They count as done after this long without a change. */
const QUIET_MS = 1200;

/** A boot that waits for a volume starts no kubelet, which each case would restart. */
const NETWORK_ALONE = [
  { apiVersion: "v1alpha1", kind: "VolumeConfig", name: "EPHEMERAL", provisioning: { minSize: "1TB" } },
  {
    machine: { features: { hostDNS: { enabled: false, forwardKubeDNSToHost: false } } },
  },
];

/** Follows the recorded resources. The result gives their lines once they have come to rest. */
function follow(node: Node): () => Promise<string[]> {
  const watches = new Map(Object.keys(RECORDED).map((type) => [type, node.watch(type)]));
  const lines = () => derivedFrom((type) => watches.get(type)?.() ?? []);
  return async () => {
    for (;;) {
      const before = lines();
      await delay(QUIET_MS);
      // On a starved CPU, the answer comes only after the work that was waiting.
      await eventually(() => node.get("machinestatus"));
      if (isDeepStrictEqual(lines(), before)) return before;
    }
  };
}

/** After a value that it cannot read, Talos looks at META again only after a pause, which is longer each time. */
async function untilMetaIsRead(node: Node): Promise<void> {
  await node.talosctl("meta write 0x0a", "hostnames: [{hostname: read-again, layer: platform}]");
  await eventually(async () =>
    assert.match(await node.talosctl("get hostnamespecs --namespace network-config --output yaml"), /read-again/),
  );
}

/** Records what Talos, without the agent, derives from generated configs and META values. */
export const recordings: Life = {
  name: "recordings",
  platforms: ["metal"],
  needs: ["vm", "files"],
  async run(lab) {
    // The lease is the address that the configs give. With another, the answer to the first config could be lost.
    await startDhcpServer(lab.folder, API_ADDRESS);
    const nics = MACS.map((mac, index) => ({ mac, network: index === 0 ? ("front" as const) : undefined }));
    const node = lab.newNode(API_ADDRESS, { nics, hasAgent: false });
    const base = lab.cluster.config("worker", ...NETWORK_ALONE);
    const cases = Object.entries(generateCases());

    await lab.step("a node without the agent takes a config", async () => {
      await node.boot();
      await node.apply(configOf(base, {}));
      await eventually(() => node.get("links"), BOOT_MS);
    });
    const version = await node.version();
    const links = (await node.get("links")).filter(({ metadata }) => /^eth\d$/.test(metadata.id));
    const outcomes: Record<string, Outcome> = {};

    await lab.step(`Talos ${version} is sent ${cases.length} configs and META values`, async () => {
      const atRest = follow(node);
      let hasMeta = false;
      async function outcomeOf(given: Case): Promise<Outcome> {
        try {
          // A try is not saved to the disk, and so is quicker.
          await node.apply(configOf(base, given), "try", "1h");
        } catch (error) {
          const [, refused] = (error as Error).message.split("code = InvalidArgument desc = ");
          if (refused === undefined) throw error;
          return { refused: refused.replace(/\s+/g, " ") };
        }
        const isUnreadable = given.meta !== undefined && !given.meta.includes("addresses");
        // Talos goes on with the last good value when it cannot read a new one, so each case starts from none.
        if (given.meta ? isUnreadable : hasMeta) await node.talosctl("meta write 0x0a {}");
        if (given.meta) await node.talosctl("meta write 0x0a", given.meta);
        hasMeta = given.meta !== undefined;
        const derived = await atRest();
        if (isUnreadable) await untilMetaIsRead(node);
        return { derived };
      }
      for (const [name, given] of cases) {
        outcomes[name] = await outcomeOf(given);
        console.log(name, outcomes[name]);
      }
    });

    const folder = join(OUT, "accept", version);
    const statuses = Object.fromEntries(links.map(({ metadata, spec }) => [metadata.id, spec]));
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "derived.yaml"), stringify({ version, nics: statuses, outcomes }, { lineWidth: 0 }));
    const stored = storedRecordings().find((recording) => recording.version === version);
    if (!stored) return;
    await lab.check(`it derives what the fixture of ${version} has`, async () => {
      const differing = cases.filter(([name]) => !isSameOutcome(outcomes[name], stored.outcomes[name]));
      assert.equal(differing.length, 0, `${folder} differs in: ${differing.map(([name]) => name).join(", ")}`);
    });
  },
};
