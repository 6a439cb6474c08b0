import fc from "fast-check";

// One machine config, spelled in the many ways that Talos's YAML reader takes. Several are not standard YAML.

const MANIFEST = `# A "manifest": it's text.\n---\nkind: ConfigMap\ndata:\n  list: [a, {b: c}] # \\\n\n${"  key: value\n".repeat(90)}`;
const SUBNETS = ["192.0.2.0/24", "198.51.100.0/24"];

export const SPELLED_DOCUMENTS = [
  {
    version: "v1alpha1",
    machine: {
      type: "worker",
      token: "abcdef.0123456789abcdef",
      certSANs: ["node.example.com", "192.0.2.9"],
      network: {
        interfaces: [{ interface: "eth1", addresses: ["198.51.100.7/24"], mtu: 9000, dhcp: false }],
        extraHostEntries: [{ ip: "192.0.2.9", aliases: ["node.example.com"] }],
      },
      kubelet: { extraArgs: { note: "several plain words, and a#sign" }, nodeIP: { validSubnets: SUBNETS } },
      nodeAnnotations: { a: 'it\'s "quoted": [yes] # no comment', b: "two plain words", c: "two\nlines\n" },
    },
    cluster: {
      controlPlane: { endpoint: "https://192.0.2.9:6443" },
      inlineManifests: [{ name: "one", contents: MANIFEST }],
      network: { serviceSubnets: ["10.96.0.0/12"] },
    },
  },
  { apiVersion: "v1alpha1", kind: "ExtensionServiceConfig", name: "other", environment: ["A=two plain words"] },
  { apiVersion: "v1alpha1", kind: "NetworkRuleConfig", name: "other", ingress: SUBNETS.map((subnet) => ({ subnet })) },
];

/** `choices` decides each matter of spelling in turn. */
function spell(choices: Iterator<number>): string {
  const pick = <T>(...options: T[]): T => options[choices.next().value % options.length];
  const pad = (count: number) => " ".repeat(Math.max(0, count));
  const anchors = new Map<string, string>();
  const isCollection = (value) => typeof value === "object";
  const lineEnd = (isTight = false) =>
    pick("\n", "\n", "\n", "  \n", "\n\n", ` # it's: [a "note\n`, "\n# - a: {\n", isTight ? "# tight\n" : "\n");

  /** An alias for a value that has an anchor, in whichever document; else `write()`, perhaps with an anchor. */
  function shared(value, write: () => string): string {
    if (typeof value !== "string") return write();
    if (anchors.has(value) && pick(true, false)) return `*${anchors.get(value)} `;
    if (anchors.has(value) || pick(true, true, false)) return pick("", "", "", "", "!!str ") + write();
    anchors.set(value, `a${anchors.size}`);
    return `&${anchors.get(value)} ${write()}`;
  }

  function scalar(value, indent: number, isInFlow: boolean): string {
    if (typeof value !== "string") return String(value);
    const fold = (text: string, column: number) => text.replace(/(?<=\w) (?=\w)/, pick(" ", `\n${pad(column)}`));
    const ways = [() => fold(JSON.stringify(value), pick(0, indent, indent + 2))];
    if (!value.includes("\n")) ways.push(() => fold(`'${value.replaceAll("'", "''")}'`, pick(0, indent, indent + 2)));
    if ((isInFlow ? /^[\w ./=:-]+$/ : /^[\w ./=:,#-]+$/).test(value)) {
      ways.push(...Array(3).fill(() => fold(value, isInFlow ? pick(0, indent) : indent + 1)));
    }
    return pick(...ways)();
  }

  function flow(value, indent: number): string {
    if (!isCollection(value)) return shared(value, () => scalar(value, indent, true));
    const gap = () => pick("", " ", " ", "\n", `\n${pad(indent)}`, `\n${pad(indent + 2)}`, "\t", " # a ] note\n");
    const key = (name) => pick(`${name}: `, `"${name}": `, `"${name}":`, `"${name}" : `, `'${name}':\n`);
    const items = Array.isArray(value)
      ? value.map((item) => gap() + flow(item, indent))
      : Object.entries(value).map(([name, item]) => gap() + key(name) + flow(item, indent));
    const inside = items.join(",") + pick("", "", ",", ",\n\t") + gap();
    return Array.isArray(value) ? `[${inside}]` : `{${inside}}`;
  }

  function literal(value: string, indent: number): string {
    const step = pick(1, 2, 4);
    const header = `|${pick("", String(step))}${value.endsWith("\n") ? "" : "-"}${pick("", " # text")}`;
    return `${header}\n${value.replace(/^(?=.)/gm, pad(indent + step)).replace(/\n$/, "")}`;
  }

  /** What follows the colon or dash of a collection at the column `indent`, with its last line break. */
  function after(value, indent: number, isItem: boolean): string {
    if (!isCollection(value) || pick(false, false, false, true)) {
      const gap = pick(" ", " ", " ", "   ", `\n${pad(indent + 1)}`);
      if (typeof value === "string" && pick(value.includes("\n"), value.includes("\n"), false, true, false))
        return ` ${literal(value, indent)}\n`;
      const text = isCollection(value) ? flow(value, indent) : shared(value, () => scalar(value, indent, false));
      return gap + text + lineEnd(/[\]}"']$/.test(text));
    }
    const column = indent + pick(2, 4, Array.isArray(value) && !isItem ? 0 : 3);
    if (isItem && pick(true, true, false)) return block(value, column).slice(indent + 1);
    return lineEnd() + block(value, column);
  }

  function block(value, indent: number): string {
    if (Array.isArray(value)) return value.map((item) => `${pad(indent)}-${after(item, indent, true)}`).join("");
    const key = (name) => pick(name, name, name, name, `"${name}"`, `${name} `, `? ${name}\n${pad(indent)}`);
    return Object.entries(value)
      .map(([name, item]) => `${pad(indent)}${key(name)}:${after(item, indent, false)}`)
      .join("");
  }

  const documents = SPELLED_DOCUMENTS.map((value, index) => {
    const marker = pick(index === 0 ? "" : "---\n", "---\n", "--- # next\n", "---\n---\n", "%YAML 1.1\n---\n");
    const body = pick(false, false, false, true) ? flow(value, 0) + lineEnd(true) : block(value, pick(0, 0, 0, 2));
    return (index > 0 && marker.startsWith("%") ? "...\n" : "") + marker + body;
  });
  const text = pick("", "", "\uFEFF") + documents.join("") + pick("", "", "---", "---\n", "...", "--- # end", "# end");
  return text.replaceAll("\n", pick("\n", "\n", "\r\n"));
}

export const configSpellings = fc.noBias(fc.infiniteStream(fc.nat(839))).map(spell);
