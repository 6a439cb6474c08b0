import { basename } from "node:path";
import {
  addressesUnder,
  type BlockDevice,
  type DiskAddress,
  findBlockDevice,
  listBlockDevices,
} from "../../../host/storage/disks.ts";
import type { Filesystem } from "../../../model/ports.ts";
import { withDeadline } from "../../../runtime/deadline.ts";
import type { Json } from "../wire/json.ts";
import { excerpt, ProtocolError } from "../wire/protocol-error.ts";
import { readInteger, readStrings } from "./arguments.ts";
import { type Commands, type QemuContext, TALOS_WAIT_MS } from "./command.ts";

export function storageCommands({ root, storage, clock }: QemuContext, signal: AbortSignal): Commands {
  let lastKnown: readonly Filesystem[] | undefined;
  let listing: Promise<readonly Filesystem[]> | undefined;

  /** Talos measures every mount for this, so one dead NFS volume hangs it. The last answer then stands in. */
  async function listFilesystems(): Promise<readonly Filesystem[]> {
    const message = "Talos did not list its file systems in time";
    try {
      lastKnown = await withDeadline({ clock, ms: TALOS_WAIT_MS, signal, message }, (call) =>
        storage.filesystems(call),
      );
    } catch (error) {
      if (lastKnown === undefined) throw error;
    }
    return lastKnown;
  }

  return {
    "guest-get-fsinfo": {
      async run() {
        listing ??= listFilesystems().finally(() => {
          listing = undefined;
        });
        const filesystems = await listing;
        const devices = listBlockDevices(root);
        return filesystems.map((filesystem) => describeFilesystem(filesystem, devices));
      },
    },
    "guest-get-disks": { run: () => listBlockDevices(root).map(describeDisk) },
    "guest-fsfreeze-status": { run: () => (storage.frozen.current ? "frozen" : "thawed") },
    "guest-fsfreeze-freeze": { run: () => storage.freeze() },
    "guest-fsfreeze-freeze-list": {
      accepts: ["mountpoints"],
      run(given) {
        const wanted = readStrings(given, "mountpoints") ?? [];
        if (wanted.length === 0 || wanted.some((path) => /^\/var\/?$/.test(path))) return storage.freeze();
        throw new ProtocolError(`cannot freeze '${excerpt(wanted.join("', '"))}': only /var can be frozen`);
      },
    },
    "guest-fsfreeze-thaw": { run: () => storage.thaw() },
    "guest-fstrim": {
      accepts: ["minimum"],
      run(given) {
        const minimum = readInteger(given, "minimum") ?? 0n;
        if (minimum < 0n) throw new ProtocolError("Parameter 'minimum' must not be negative");
        return storage.trim(Number(minimum)).then((results) => ({
          paths: results.map((one) => ("error" in one ? one : { path: one.path, trimmed: one.bytes, minimum })),
        }));
      },
    },
  };
}

function describeFilesystem(filesystem: Filesystem, devices: readonly BlockDevice[]): Json {
  const device = findBlockDevice(devices, filesystem.device);
  const name = device?.name ?? basename(filesystem.device);
  return {
    name,
    "total-bytes": filesystem.sizeBytes,
    mountpoint: filesystem.path,
    disk: device === undefined ? [] : addressesUnder(devices, device).map((address) => describeAddress(address, name)),
    "used-bytes": filesystem.sizeBytes - filesystem.availableBytes,
    type: filesystem.type || "unknown",
  };
}

function describeDisk({ name, partition, parents, alias, address }: BlockDevice): Json {
  return {
    name: `/dev/${name}`,
    partition,
    dependencies: parents.map((parent) => `/dev/${parent}`),
    address: address && describeAddress(address, name),
    alias,
  };
}

function describeAddress({ busType, pci, bus, target, unit, serial }: DiskAddress, name: string): Json {
  // The schema requires a controller, and has -1 for one that is not on PCI.
  const [domain, pciBus, slot, pciFunction] = pci ?? [-1, -1, -1, -1];
  return {
    serial,
    "bus-type": busType,
    bus,
    unit,
    "pci-controller": { bus: pciBus, slot, domain, function: pciFunction },
    dev: `/dev/${name}`,
    target,
  };
}
