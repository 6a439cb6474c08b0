import { accept, type Refusal, type Result, refuse } from "../../model/result.ts";

/** Carries a refusal up from deep inside a reader. It never leaves this folder: `attempt` makes a Result of it. */
export class Refused extends Error {
  readonly refusal: Refusal;

  constructor(refusal: Refusal) {
    super(refusal.reason);
    this.refusal = refusal;
  }
}

export function attempt<T>(read: () => T): Result<T> {
  try {
    return accept(read());
  } catch (error) {
    if (error instanceof Refused) return refuse(error.refusal);
    throw error;
  }
}

export function unwrap<T>(result: Result<T>): T {
  if (!result.ok) throw new Refused(result.refusal);
  return result.value;
}
