interface ChannelFacts {
  /** The Talos service of the hypervisor's official agent, if there is one. While it runs, the channel is left to it. */
  readonly officialService?: string;
}

/**
 * The hypervisor channels, in the order in which the status lists them. Each name is a key of status.json.
 * A new row does not compile until channels/index.ts says how to run it.
 */
export const CHANNELS = {
  vmware: { officialService: "ext-talos-vmtoolsd" },
  qemu: { officialService: "ext-qemu-guest-agent" },
} as const satisfies Record<string, ChannelFacts>;

export type ChannelName = keyof typeof CHANNELS;
export type PerChannel<T> = Readonly<Record<ChannelName, T>>;

export const CHANNEL_NAMES = Object.keys(CHANNELS) as readonly ChannelName[];

export function perChannel<T>(valueFor: (name: ChannelName, facts: ChannelFacts) => T): PerChannel<T> {
  return Object.fromEntries(CHANNEL_NAMES.map((name) => [name, valueFor(name, CHANNELS[name])])) as PerChannel<T>;
}
