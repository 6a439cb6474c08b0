import { join } from "node:path";
import { readFileStart } from "../host/kernel-files.ts";
import type { ProbeResult } from "../model/metadata.ts";
import { addFile, emptyCollection, failed, resultOf, sizeLimit } from "./collect.ts";
import { NOCLOUD_FILES } from "./volume/layouts.ts";

const ITEMS = "opt/talos-guest-agent";
const ORIGIN = `fw_cfg ${ITEMS}`;

/** Absent on a kernel without the driver. */
export function readFwCfg(root: string): ProbeResult {
  const collection = emptyCollection();
  for (const name of NOCLOUD_FILES) {
    const source = `${ORIGIN}/${name}`;
    try {
      const item = readFileStart(
        join(root, "sys/firmware/qemu_fw_cfg/by_name", ITEMS, name, "raw"),
        sizeLimit(name) + 1,
      );
      if (item !== undefined) addFile(collection, name, item, source);
    } catch (error) {
      return failed(source, error);
    }
  }
  return resultOf("fw_cfg", ORIGIN, collection);
}
