import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { describeError } from "../../model/error.ts";
import { accept, type Result, refuse } from "../../model/result.ts";
import { decodeText } from "../../parse/document/text.ts";
import { type MachineConfig, readConfig } from "../../plan/config/config-text.ts";
import { readSmallFile } from "../../sources/small-file.ts";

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
    bytes = path === "-" ? readFileSync(0) : readSmallFile(path, MOST_MIB * 2 ** 20 + 1);
  } catch (error) {
    return refuse({ source: path, reason: `cannot be read (${describeError(error)})` });
  }
  if (bytes === undefined) return refuse({ source: path, reason: "no such file" });
  if (bytes.length > MOST_MIB * 2 ** 20)
    return refuse({ source: path, reason: `over Talos's limit of ${MOST_MIB} MiB` });
  const text = bytes.includes(0) ? decodeText(bytes, path) : exactText(Buffer.from(bytes), path);
  if (!text.ok) return text;
  const config = readConfig(text.value);
  if (config.ok || config.refusal.line === undefined) return config;
  const { line, reason } = config.refusal;
  const faulty = text.value.split("\n")[line - 1] ?? "";
  const cause = SLIPS.find(([sign]) => sign.test(faulty))?.[1];
  return cause === undefined ? config : refuse({ ...config.refusal, reason: `${reason}: ${cause}` });
}

/** UTF-8 is taken byte for byte, line ends included, so that the planned config differs only by our changes. */
function exactText(bytes: Buffer, source: string): Result<string> {
  const text = bytes.toString("utf8").replace(/^\uFEFF/, "");
  if (isUtf8(bytes)) return accept(text);
  return refuse({ source, line: text.slice(0, text.indexOf("\uFFFD")).split("\n").length, reason: "not valid UTF-8" });
}
