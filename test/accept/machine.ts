import type { Files } from "../rigs/drives.ts";

export type Network = "front" | "storage";

export interface Nic {
  mac: string;
  /** Without one, the NIC has a carrier and reaches nothing. */
  network?: Network;
}

export interface Disc {
  label: string;
  files: Files;
}

/** What a life chooses about a machine. It may change any of it while the machine is off. */
export interface Hardware {
  uuid: string;
  nics: Nic[];
  disc?: Disc;
  platform: string;
  /** False boots Talos without the extension. */
  hasAgent: boolean;
}

export type PowerEvent = "reboot" | "shutdown";

/** A machine as its hypervisor sees it: a real one in QEMU, or the stand-in. */
export interface Machine {
  readonly hardware: Hardware;
  powerOn(): Promise<void>;
  /** Resolves when the guest has ended this boot. After a reboot too, it stays off until `powerOn`. */
  untilOff(): Promise<PowerEvent>;
  /** Cuts the power, if the machine is a real VM. */
  powerOff?(): Promise<void>;
  insertDisc(disc: Disc): Promise<void>;
  ejectDisc(): Promise<void>;
  plug(nic: Nic): Promise<void>;
  unplug(nic: Nic): Promise<void>;
  /** Gives a new machine a copy of this one's disk. Both must be off. */
  copyDiskTo(other: this): void;
  /** The agent's record, as it is in META on the disk. The machine must be off. */
  recordOnDisk(): string | undefined;
  /** Where the host's end of the QEMU guest agent's port listens. */
  readonly agentSocket: string;
  /** The console of this boot. */
  console(): string;
  /** Each name that Talos has set in this boot, in order and perhaps repeated. */
  names(): string[];
  /** How talosctl reaches the node, if not at its own address with the cluster's talosconfig. */
  readonly talosconfig?: string;
}
