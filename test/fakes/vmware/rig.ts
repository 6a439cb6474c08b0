import { isDeepStrictEqual } from "node:util";
import { type Agent, startRig } from "../../rigs/agent.ts";
import { baseConfig, settingsDocument } from "../machined/configs.ts";
import { DEFAULT_MAC, type NodeOptions } from "../machined/options.ts";
import { type HostOptions, startVmwareHost } from "./host.ts";

export const LEASED_NIC = {
  name: "eth0",
  mac: DEFAULT_MAC,
  driver: "vmxnet3",
  lease: { address: "192.0.2.50/24", gateway: "192.0.2.1" },
};

/** A config with settings such as `REDACT=true`. */
export function configWith(settings: string[], network?: string): string {
  return baseConfig({ network, documents: [settingsDocument(...settings.map((line) => `GUEST_AGENT_${line}`))] });
}

/** The shipped binary between the machined stand-in and the VMware host. By default the node runs, on a DHCP lease. */
export async function startGuest(
  test: { after(action: () => void): void },
  nodeOptions: NodeOptions = {},
  hostOptions: HostOptions = {},
) {
  const defaults = { platform: "vmware", nics: [LEASED_NIC], config: baseConfig(), running: true };
  const rig = await startRig({ ...defaults, ...nodeOptions }, test);
  const host = await startVmwareHost(hostOptions, test);
  const start = (): Agent => rig.startAgent({ wrapper: host.wrapper });
  const guest = {
    rig,
    node: rig.node,
    host,
    agent: start(),
    until: <T>(what: string, probe: () => T) => guest.agent.waitFor(what, probe),
    /** Waits for a request that starts with `prefix`, from position `since` of the host's log. */
    request: (prefix: string, since = 0) => guest.until(prefix, () => host.requests(prefix, since)[0]),
    /** Waits until vCenter would list just these addresses, NIC by NIC. */
    shows: (...nics: string[][]) =>
      guest.until(`the addresses ${JSON.stringify(nics)}`, () =>
        isDeepStrictEqual(
          host.guest.nics?.map(({ addresses }) => addresses),
          nics,
        ),
      ),
    /** The status as the host has it. */
    status: () => JSON.parse(host.get("talos-guest-agent.status") ?? "null"),
    async reboot(changes?: NodeOptions): Promise<void> {
      await rig.reboot(changes);
      host.forget();
      guest.agent = start();
    },
  };
  return guest;
}
