import { matchesStars } from "../../model/glob.ts";
import type { LinkStatus } from "../../model/snapshot.ts";

// A LinkAliasConfig selects by a CEL expression. Talos shows the outcome only some time after it loads the config,
// and never offline, so the common forms are evaluated here. Undefined means "cannot tell".

type Operand = string | boolean | undefined;

export function evaluateSelector(expression: string, link: LinkStatus): boolean | undefined {
  const tokens = expression.match(/"[^"\\]*"|'[^'\\]*'|[\w.]+|&&|\|\||[=!]=|\S/g) ?? [];
  let at = 0;
  let understood = true;
  const take = (token: string) => tokens[at] === token && ++at > 0;
  const expect = (token: string) => {
    understood &&= take(token);
  };

  // `decisive` is the value that settles the chain whatever the other operands are.
  const chain = (operator: string, decisive: boolean, operand: () => Operand) => (): Operand => {
    const values = [operand()];
    while (understood && take(operator)) values.push(operand());
    if (values.length === 1) return values[0];
    if (values.includes(decisive)) return decisive;
    return values.every((value) => value === !decisive) ? !decisive : undefined;
  };
  const either = chain("||", true, chain("&&", false, comparison));

  function comparison(): Operand {
    const left = operand();
    const equal = take("==");
    if (!equal && !take("!=")) return left;
    const right = operand();
    return left === undefined || right === undefined ? undefined : (left === right) === equal;
  }

  function operand(): Operand {
    const token = tokens[at++] ?? "";
    if (token === "!") {
      const value = operand();
      return typeof value === "boolean" ? !value : undefined;
    }
    if (/^["']./.test(token)) return token.slice(1, -1);
    if (token === "true" || token === "false") return token === "true";
    if (token !== "(" && !take("(")) return fieldOf(link, token);
    const values = [either()];
    while (understood && take(",")) values.push(either());
    expect(")");
    const [first, second] = values;
    if (token === "(" || token === "mac") return first;
    return token === "glob" && typeof first === "string" && typeof second === "string"
      ? matchesStars(first, second)
      : undefined;
  }

  const value = tokens.length <= 1000 ? either() : undefined;
  return understood && at === tokens.length && typeof value === "boolean" ? value : undefined;
}

function fieldOf(link: LinkStatus, name: string): Operand {
  return new Map([
    ["link.permanent_addr", link.permanentMac],
    ["link.hardware_addr", link.mac],
    ["link.driver", link.driver],
    ["link.bus_path", link.busPath],
    ["link.pciid", link.pciId],
    // Talos leaves these out for a NIC that is not on a PCI bus, and its expressions then see empty text.
    ["link.vendor_id", link.vendorId ?? ""],
    ["link.product_id", link.productId ?? ""],
    ["link.vendor", link.vendor ?? ""],
    ["link.product", link.product ?? ""],
  ]).get(name);
}
