export const STANDARD_INPUT = "standard input";

export function isStandardInput(path: string | undefined): boolean {
  return path === "-" || path === "/dev/stdin";
}

/** Stops reading once it has more than `maxBytes`, as the writer may never end. */
export async function readStandardInput(maxBytes: number): Promise<Uint8Array> {
  const parts: Uint8Array[] = [];
  let total = 0;
  for await (const part of process.stdin as AsyncIterable<Buffer>) {
    parts.push(part);
    total += part.length;
    if (total > maxBytes) break;
  }
  return Buffer.concat(parts);
}
