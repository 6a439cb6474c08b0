import { readInterfaces } from "./dialects/interfaces.ts";
import { readGuestinfo, readNoCloud, readOpenStackMeta } from "./dialects/meta-data.ts";
import { NETWORK_KEYS, readNetworkConfig } from "./dialects/network-config.ts";
import { readOvf } from "./dialects/ovf.ts";
import { isUserData } from "./dialects/user-data.ts";
import { fail, readDocument } from "./document/field.ts";
import { attempt, unwrap } from "./document/refused.ts";
import { peek } from "./document/section.ts";
import { openText, type Reading } from "./reading.ts";

/** Reads one file of any dialect, which it tells by the contents. */
export function readAnyDocument(reading: Reading, bytes: Uint8Array, source: string): void {
  const file = openText(bytes, source, reading.notes);
  const { text, input } = file;
  if (text.startsWith("#!")) fail({ value: "", line: 1, input }, "this is a script, not metadata");
  const start = /^[ \t]*[^\s#].*/m.exec(text)?.[0].trim() ?? "";
  if (start.startsWith("<") && !start.startsWith("<<")) {
    readOvf(reading, file);
    return;
  }
  if (/^(?:auto|iface|allow-\w+|source|source-directory)[ \t]+[^\s:]/i.test(start)) {
    readInterfaces(text, input, reading.network);
    return;
  }
  const parsed = attempt(() => readDocument(text, input));
  const has = (...names: string[]) => parsed.ok && names.some((name) => peek(parsed.value, name));
  // People put the `#cloud-config` line on network configs and metadata too.
  if (isUserData(text) && !has("network", "instance-id", "local-hostname", ...NETWORK_KEYS)) {
    reading.userData = bytes;
    return;
  }
  const root = unwrap(parsed);
  if (has("machine", "cluster", "apiVersion")) fail(root, "this is a machine config or a manifest, not metadata");
  if (has(...NETWORK_KEYS)) readNetworkConfig(root, reading.network);
  else if (has("uuid", "network_config")) readOpenStackMeta(reading, root);
  else if (has("network-interfaces")) readNoCloud(reading, root, false);
  else if (has("network", "instance-id", "local-hostname", "hostname")) readGuestinfo(reading, root);
  else if (has("version", "services")) readNetworkConfig(root, reading.network);
  else
    fail(
      root,
      root.value === ""
        ? "the file is empty"
        : "this is no known kind of metadata: it names no host and has no network config",
    );
}
