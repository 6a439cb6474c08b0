import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { readFileStart } from "../../host/kernel-files.ts";
import { describeError } from "../../model/error.ts";
import { accept, type Result, refuse } from "../../model/result.ts";
import { bytesToText } from "../../model/text.ts";
import { type MachineConfig, readConfig } from "../../plan/config/config-text.ts";

/** The largest message that Talos's API takes. */
const MOST_MIB = 32;

/** What editors and web pages do to a line. A config is never mended, as its bytes have to stay. */
const SLIPS: readonly (readonly [RegExp, string])[] = [
  [/^```/, "remove the Markdown code fence"],
  [/^ *\t/, "a tab is used for indentation, and YAML allows only spaces"],
  [/\u00a0/, "it has a non-breaking space"],
];

/** Reads the machine config at `path`, or on standard input if that is `-`. */
export function readConfigFile(path: string): Result<MachineConfig> {
  let bytes: Uint8Array | undefined;
  try {
    bytes = path === "-" ? readFileSync(0) : readFileStart(path, MOST_MIB * 2 ** 20 + 1);
  } catch (error) {
    return refuse({ source: path, reason: `cannot be read (${describeError(error)})` });
  }
  if (bytes === undefined) return refuse({ source: path, reason: "no such file" });
  if (bytes.length > MOST_MIB * 2 ** 20)
    return refuse({ source: path, reason: `over Talos's limit of ${MOST_MIB} MiB` });
  const text = exactText(bytes, path);
  if (!text.ok) return text;
  const config = readConfig(text.value);
  if (config.ok || config.refusal.line === undefined) return config;
  const { line, reason } = config.refusal;
  const faulty = text.value.split("\n")[line - 1] ?? "";
  const cause = SLIPS.find(([sign]) => sign.test(faulty))?.[1];
  return cause === undefined ? config : refuse({ ...config.refusal, reason: `${reason}: ${cause}` });
}

/** Line ends and odd spaces are kept, so that the planned config differs only by our changes. YAML allows no NUL. */
function exactText(bytes: Uint8Array, source: string): Result<string> {
  const text = bytesToText(bytes).replaceAll("\0", "");
  const replacedAt = text.indexOf("\uFFFD");
  if (replacedAt < 0 || isUtf8(bytes)) return accept(text);
  return refuse({ source, line: text.slice(0, replacedAt).split("\n").length, reason: "not valid UTF-8" });
}
