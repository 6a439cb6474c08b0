import { join } from "node:path";
import type { ProbeResult } from "../model/metadata.ts";
import { addFile, conclude, emptyFinding, failed, sizeLimit } from "./finding.ts";
import { readSmallFile } from "./small-file.ts";
import { NOCLOUD_FILES } from "./volume/layouts.ts";

const ITEMS = "opt/talos-guest-agent";
const ORIGIN = `fw_cfg ${ITEMS}`;

/** Absent on a kernel without the driver. */
export function readFwCfg(root: string): ProbeResult {
  const finding = emptyFinding();
  for (const name of NOCLOUD_FILES) {
    const source = `${ORIGIN}/${name}`;
    try {
      const item = readSmallFile(
        join(root, "sys/firmware/qemu_fw_cfg/by_name", ITEMS, name, "raw"),
        sizeLimit(name) + 1,
      );
      if (item !== undefined) addFile(finding, name, item, source);
    } catch (error) {
      return failed(source, error);
    }
  }
  return conclude("fw_cfg", ORIGIN, finding);
}
