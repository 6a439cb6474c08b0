import { parseXml, XmlElement, XmlError } from "@rgrove/parse-xml";
import { LIMITS } from "./limits.ts";
import { accept, type Result, refuse } from "./result.ts";

/** An XML element, with namespace prefixes dropped from its name and its attributes' names. */
export interface Element {
  readonly name: string;
  readonly line: number;
  readonly attributes: ReadonlyMap<string, string>;
  readonly children: readonly Element[];
}

/** The agent's one XML reader. Gives the root element, and expands no entity that the document defines itself. */
export function readXml(text: string, source: string): Result<Element> {
  if (text.split("<", LIMITS.yamlNodes + 2).length > LIMITS.yamlNodes + 1) {
    return refuse({ source, reason: "it is past the limit of 100,000 nodes" });
  }
  // XML allows nothing before its declaration, but a pasted document often has a blank line there.
  const xml = text.trimStart();
  const blankLines = text.slice(0, text.length - xml.length).split("\n").length - 1;
  let line = blankLines + 1;
  let newline = xml.indexOf("\n");

  /** Elements are visited in document order, so lines are counted in one pass. */
  function convert(element: XmlElement, level: number): Element {
    for (; newline >= 0 && newline < element.start; newline = xml.indexOf("\n", newline + 1)) line++;
    if (level > LIMITS.nestingLevels) throw new RangeError();
    return {
      name: localName(element.name),
      line,
      attributes: new Map(Object.entries(element.attributes).map(([name, value]) => [localName(name), value])),
      children: element.children.flatMap((child) => (child instanceof XmlElement ? convert(child, level + 1) : [])),
    };
  }

  try {
    const { root } = parseXml(xml, { includeOffsets: true, ignoreUndefinedEntities: true });
    return root ? accept(convert(root, 1)) : refuse({ source, reason: "not valid XML: it has no element" });
  } catch (error) {
    // From `convert`, or from the library, which recurses until the stack overflows.
    if (error instanceof RangeError) {
      return refuse({ source, reason: `it is past the limit of ${LIMITS.nestingLevels} levels of nesting` });
    }
    if (!(error instanceof XmlError)) throw error;
    // The library's message quotes the line, which may hold user data.
    const reason = `not valid XML: it is malformed or cut short at column ${error.column}`;
    return refuse({ source, line: blankLines + error.line, reason });
  }
}

function localName(name: string): string {
  return name.slice(name.indexOf(":") + 1);
}
