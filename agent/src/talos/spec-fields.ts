import { parse } from "yaml";

// A node has hundreds of pod links, with addresses and routes, and without a JIT the YAML library takes
// milliseconds for each. Talos writes a spec as a block map of mostly plain words, so the keys that we need are
// cut out of the text, and only an unusual value goes through the library.

const PLAIN = /^(?:[\w/]|::)[\w./:,@+-]*$/;
const QUOTED = /^(?:"[^"\\\n]*"|'[^'\n]*')$/;

/** The top-level keys of a resource's `yaml_spec`. A value of the wrong shape, or bad YAML, throws. */
export class SpecFields {
  readonly #text: string;

  constructor(yamlSpec: string) {
    this.#text = `\n${yamlSpec}\n`;
  }

  /** A scalar; empty if the key is absent. */
  text(key: string): string {
    const source = this.#source(key);
    const inline = source.trim();
    if (inline === "" || inline === "null") return "";
    // With a final colon it would be a key, so Talos quotes it.
    if (PLAIN.test(inline)) return inline;
    if (QUOTED.test(inline)) return inline.slice(1, -1);
    return asText(parseValue(source));
  }

  /** An unsigned integer; 0 if the key is absent. */
  count(key: string): number {
    const text = this.text(key);
    if (!/^\d*$/.test(text)) throw new TypeError(`${key} is not a number`);
    return Number(text);
  }

  list(key: string): string[] {
    const source = this.#source(key);
    const inline = source.trim();
    if (inline === "" || inline === "[]" || inline === "null") return [];
    const plain = inline.split(/(?:^|\n *)- /);
    if (plain.shift() === "" && plain.every((item) => PLAIN.test(item))) return plain;
    const items = parseValue(source);
    if (!Array.isArray(items)) throw new TypeError(`${key} is not a list`);
    return items.map(asText);
  }

  /** The keys of a nested map. */
  section(key: string): SpecFields {
    const source = this.#source(key);
    const [indent = "\n"] = /^\n +/.exec(source) ?? [];
    return new SpecFields(source.replaceAll(indent, "\n"));
  }

  /** All that follows `key:`, up to the next top-level key. */
  #source(key: string): string {
    const text = this.#text;
    const at = text.indexOf(`\n${key}:`);
    if (at < 0) return "";
    const start = at + key.length + 2;
    let end = text.indexOf("\n", start);
    while (end + 1 < text.length && " -\n".includes(text.charAt(end + 1))) end = text.indexOf("\n", end + 1);
    return text.slice(start, Math.min(end + 1, text.length - 1));
  }
}

function parseValue(source: string): unknown {
  const map: { readonly value: unknown } = parse(`value:${source}`, { schema: "failsafe", logLevel: "error" });
  return map.value;
}

function asText(value: unknown): string {
  if (typeof value !== "string") throw new TypeError("not a scalar");
  return value;
}
