import { Document, visit } from "yaml";

/** Block YAML for `value`, in which every string stays a string for YAML 1.1 and 1.2 readers alike. */
export function renderYaml(value: unknown): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value !== "string" || /^\w[\w./-]*$/.test(node.value)) return;
      node.type = node.value.includes('"') && !/[^ -~]/.test(node.value) ? "QUOTE_SINGLE" : "QUOTE_DOUBLE";
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
}
