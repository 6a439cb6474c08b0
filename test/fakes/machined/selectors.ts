import type { Doc } from "./machine-config.ts";

/** What a selector can see of a link. */
export interface Selectable {
  name: string;
  kind?: string;
  type?: string;
  mac?: string;
  permanentMac?: string;
  driver?: string;
  busPath?: string;
  pciId?: string;
}

/** Talos's selector globs know only `*`, and are case-sensitive. */
function glob(pattern: string, text = ""): boolean {
  const parts = pattern.split("*").map((part) => part.replace(/\W/g, "\\$&"));
  return new RegExp(`^${parts.join(".*")}$`).test(text);
}

export function matchesSelector(selector: Doc, link: Selectable): boolean {
  const physical = !link.kind && (link.type ?? "ether") === "ether";
  const globs = {
    hardwareAddr: link.mac,
    permanentAddr: link.permanentMac,
    driver: link.driver,
    busPath: link.busPath,
    pciID: link.pciId,
  };
  return (
    Object.entries(globs).every(([key, value]) => !selector[key] || glob(String(selector[key]), value)) &&
    (selector.physical ?? physical) === physical
  );
}

/** The CEL that people put in a LinkAliasConfig: `true`, `==` and `glob()`, joined by `&&`. */
export function matchesExpression(expression: string, link: Selectable): boolean {
  const fields: Record<string, string | undefined> = {
    "mac(link.permanent_addr)": link.permanentMac ?? "",
    "mac(link.hardware_addr)": link.mac ?? "",
    "link.driver": link.driver ?? "",
    "link.bus_path": link.busPath ?? "",
  };
  return expression.split("&&").every((term) => {
    if (term.trim() === "true") return true;
    const {
      field = "",
      value,
      pattern,
    } = (
      /^\s*(?<field>\S+)\s*==\s*["'](?<value>.*)["']\s*$/.exec(term) ??
      /^\s*glob\(["'](?<pattern>.*)["'],\s*(?<field>\S+)\)\s*$/.exec(term)
    )?.groups ?? {};
    if (fields[field] === undefined) throw new Error(`the stand-in cannot evaluate the CEL term ${term}`);
    return pattern === undefined ? fields[field] === value : glob(pattern, fields[field]);
  });
}
