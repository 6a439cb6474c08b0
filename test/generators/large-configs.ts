/** A piece of a CRD, with the quotation marks and the odd character beyond Latin-1 that real ones have. */
const field = (n: number) => `          field${n}:
            description: "What the endpoint’s selector number ${n} matches. If it is empty, all endpoints match."
            items:
              type: string
            type: array
`;

/** `config` with an inline manifest that takes about `bytes`, in one of the two styles in which talosctl writes it. */
export function withManifest(config: string, bytes: number, style: "block" | "quoted"): string {
  const [, indent] = /^cluster:\n(?:\s*#.*\n)*( +)/m.exec(config);
  const write = (text: string) =>
    style === "quoted" ? JSON.stringify(text) : `|\n${text.trimEnd().replace(/^/gm, `${indent}    `)}`;
  const count = Math.floor(bytes / Buffer.byteLength(write(field(10_000))));
  const manifest = `kind: CustomResourceDefinition\n${Array.from({ length: count }, (_, n) => field(n)).join("")}`;
  const entry = `${indent}inlineManifests:\n${indent}- name: crds\n${indent}  contents: ${write(manifest)}\n`;
  return config.replace(/^cluster:\n/m, (line) => line + entry);
}
