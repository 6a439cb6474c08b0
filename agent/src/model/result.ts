/** Why an input was not accepted. It never quotes a machine config or user data. */
export interface Refusal {
  /** The file, key or device, such as `guestinfo.metadata` or `/dev/sr0: network-config`. */
  readonly source: string;
  readonly line?: number;
  /** A path such as `ethernets.eth0.addresses[0]`. */
  readonly field?: string;
  /** The cause, with the offending value. */
  readonly reason: string;
  /** For callers that treat some refusals differently. `too-large`: the input is past a size limit. */
  readonly code?: "too-large";
  /** The input names a NIC that the machine lacks, so it may be accepted once more NICs appear. */
  readonly awaitsLink?: boolean;
}

export type Result<T> = { readonly ok: true; readonly value: T } | { readonly ok: false; readonly refusal: Refusal };

export function accept<T>(value: T): Result<T> {
  return { ok: true, value };
}

export function refuse(refusal: Refusal): Result<never> {
  return { ok: false, refusal };
}

export function describeRefusal({ source, line, field, reason }: Refusal): string {
  return [line === undefined ? source : `${source}, line ${line}`, field, reason].filter(Boolean).join(": ");
}
