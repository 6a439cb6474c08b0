import { CST } from "yaml";
import { isRecord } from "../../model/same.ts";
import { Unread, type Value } from "./config-values.ts";
import { type Collection, type Entry, isCollection, type Scalar, YamlFault, type YamlNode } from "./yaml-nodes.ts";

/** A field with more text than this is read only if someone asks for it. */
const LONG_FIELD = 1024;

/** The value of a document. Its long fields, and those of `machine` and `cluster`, are left Unread. */
export function documentValue(text: string, root: YamlNode): Value {
  const field = (entry: Entry): Value => {
    const { start, value } = entry;
    if (value.end - start <= LONG_FIELD || keyOf(entry) === "network") return nodeValue(value, true);
    const aliased = aliasTargets(value).map((target) => nodeValue(target));
    return new Unread(text.slice(start, value.end), aliased, () => nodeValue(value));
  };
  const section = (entry: Entry): Value =>
    entry.value.type === "map" && /^(?:machine|cluster)$/.test(keyOf(entry))
      ? mapValue(entry.value, field)
      : field(entry);
  return root.type === "map" ? mapValue(root, section) : nodeValue(root, true);
}

export function keyOf({ key }: Entry): string {
  const value = key && nodeValue(key);
  return typeof value === "object" ? "" : String(value);
}

const anchoredValues = new WeakMap<YamlNode, Value>();

/** If `isStrict`, an unknown escape throws a YamlFault. Otherwise it stays as written. */
function nodeValue(node: YamlNode, isStrict = false): Value {
  if (node.type === "alias") {
    if (!anchoredValues.has(node.target)) anchoredValues.set(node.target, nodeValue(node.target));
    return anchoredValues.get(node.target);
  }
  if (!isCollection(node)) return scalarValue(node, isStrict);
  const valueIn = ({ value }: Entry) => nodeValue(value, isStrict);
  return node.type === "map" ? mapValue(node, valueIn) : node.entries.map(valueIn);
}

/** A map's own keys win over merged ones, and an earlier merged map wins over a later one. */
function mapValue({ entries }: Collection, valueIn: (entry: Entry) => Value): Value {
  const fields = new Map<string, Value>();
  for (const entry of entries) {
    if (entry.key?.type !== "plain" || entry.key.source !== "<<") {
      fields.set(keyOf(entry), valueIn(entry));
      continue;
    }
    for (const merged of [nodeValue(entry.value)].flat().filter(isRecord)) {
      for (const [key, value] of Object.entries(merged)) if (!fields.has(key)) fields.set(key, value);
    }
  }
  return Object.fromEntries(fields);
}

function aliasTargets(node: YamlNode, found: YamlNode[] = []): YamlNode[] {
  if (node.type === "alias") found.push(node.target);
  if (!isCollection(node)) return found;
  for (const { key, value } of node.entries) {
    if (key?.type === "alias") found.push(key.target);
    aliasTargets(value, found);
  }
  return found;
}

const NUMBER = /^(?:[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|0o[0-7]+|0x[\da-fA-F]+)$/;
const WORDS = new Map<string, Value>([
  ...["", "~", "null", "Null", "NULL"].map((word) => [word, null] as const),
  ...["true", "True", "TRUE"].map((word) => [word, true] as const),
  ...["false", "False", "FALSE"].map((word) => [word, false] as const),
]);

function scalarValue(node: Scalar, isStrict: boolean): Value {
  const { type, source, tag } = node;
  if (type === "plain" && tag !== "!!str") {
    if (WORDS.has(source)) return WORDS.get(source);
    if (NUMBER.test(source)) return Number(source);
  }
  const onError = (): void => {
    if (isStrict && type === "quoted") throw new YamlFault(node.end - source.length);
  };
  const isLiteral = type === "plain" && !source.includes("\n");
  const text = isLiteral ? source : (CST.resolveAsScalar(tokenOf(node), false, onError)?.value ?? "");
  if (tag === "!!binary") return Buffer.from(text, "base64").toString();
  // V8 keeps a whole string alive for a slice of it, and values outlive their config. Joining makes a copy.
  return ` ${text}`.slice(1);
}

/** The scalar as the `yaml` package's lexer would give it, for that package to fold lines and decode escapes. */
function tokenOf({ type, source, indent }: Scalar): CST.FlowScalar | CST.BlockScalar {
  const place = { offset: 0, indent: Math.max(indent, 0) };
  if (type === "plain") return { ...place, type: "scalar", source };
  if (type === "block") {
    const header = { ...place, type: "block-scalar-header", source: /^.[\d+-]*/.exec(source)?.[0] ?? "" } as const;
    const lines = `${source}\n`;
    return { ...place, type: "block-scalar", props: [header], source: lines.slice(lines.indexOf("\n") + 1) };
  }
  if (source[0] === "'") return { ...place, type: "single-quoted-scalar", source };
  // Go also knows the escape \'.
  return { ...place, type: "double-quoted-scalar", source: source.replace(/(\\\\)|\\(')/g, "$1$2") };
}
