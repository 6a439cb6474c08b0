/** What a kernel command line or an SMBIOS serial says. */
export interface SeedLine {
  readonly seedUrl?: string;
  readonly hostname?: string;
  readonly instanceId?: string;
  /** Base64, perhaps gzipped, or `disabled`. */
  readonly networkConfig?: string;
}

const KEYS = new Map<string, keyof SeedLine>([
  ["s", "seedUrl"],
  ["seedfrom", "seedUrl"],
  ["h", "hostname"],
  ["local-hostname", "hostname"],
  ["hostname", "hostname"],
  ["i", "instanceId"],
  ["instance-id", "instanceId"],
  ["network-config", "networkConfig"],
]);

/** Reads `ds=nocloud;key=value;...` and `network-config=...`. As for the kernel's own arguments, the last one wins. */
export function parseSeedLine(line: string, where: "smbios" | "cmdline"): SeedLine {
  // Boot loaders need the semicolons quoted or escaped, and some pass that on.
  const unquoted = line.replace(/["']/g, "").replaceAll("\\;", ";");
  // A serial is one value, so a space beside a separator is a slip. On a command line it starts another argument.
  const text =
    where === "smbios" ? unquoted.replace(/\s+/g, " ").replace(/ ?([;=]) ?(?!network-config=)/g, "$1") : unquoted;
  const found: { -readonly [Key in keyof SeedLine]: string } = {};
  for (const word of text.split(/\s+/)) {
    const [first = "", ...rest] = word.split(";");
    const options = /^ds=nocloud(-net)?$/i.test(first) ? rest : /^network-config=/i.test(first) ? [first] : [];
    for (const option of options) {
      const [, name = "", value = ""] = /^([^=]*)=(.*)$/.exec(option) ?? [];
      const key = KEYS.get(name.toLowerCase());
      if (key !== undefined && value !== "") found[key] = value;
    }
  }
  return found;
}
