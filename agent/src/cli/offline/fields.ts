import type { Field } from "../../parse/document/field.ts";
import { peek } from "../../parse/document/section.ts";

// Other programs' output holds secrets, so these accessors never refuse a value, which would quote it.

/** The field at the end of a path of keys, in any letter case. */
export function fieldAt(root: Field | undefined, ...path: string[]): Field | undefined {
  return path.reduce<Field | undefined>((field, key) => field && peek(field, key), root);
}

/** Undefined if the field is missing, empty, a list or a map. */
export function textAt(root: Field | undefined, ...path: string[]): string | undefined {
  const value = fieldAt(root, ...path)?.value;
  return typeof value === "string" && value !== "" ? value : undefined;
}
