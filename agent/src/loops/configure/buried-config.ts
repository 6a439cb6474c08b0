import { memoize } from "../../model/memoize.ts";
import { accept, type Result } from "../../model/result.ts";
import { decodeText } from "../../parse/document/text.ts";
import { type MachineConfig, readConfig } from "../../plan/config/config-text.ts";
import { recoverConfig } from "../../plan/config/recover-config.ts";

/** The Talos config inside `#cloud-config` user data from `origin`, if there is one. */
export const buriedConfigIn = memoize((userData: Uint8Array, origin: string): Result<MachineConfig | undefined> => {
  const source = `${origin}: user-data`;
  const text = decodeText(userData, source);
  const buried = text.ok ? recoverConfig(text.value, source) : accept(undefined);
  if (!buried.ok) return buried;
  return buried.value === undefined ? accept(undefined) : readConfig(buried.value);
});
