import type { Filesystem, Mount } from "../../model/ports.ts";
import { ownMounts, readMounts, unescapePath } from "./mounts.ts";

/** Picks the node's own file systems from all that Talos lists, and adds the types that its list lacks. */
export function selectFilesystems(root: string, mounts: readonly Mount[]): Filesystem[] {
  const types = new Map(readMounts(root).map(({ device, type }) => [device, type]));
  return ownMounts(mounts).map((mount) => ({
    ...mount,
    path: unescapePath(mount.path),
    type: types.get(mount.device) ?? "",
  }));
}
