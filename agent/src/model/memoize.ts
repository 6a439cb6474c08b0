import { same } from "./same.ts";

/**
 * A pure function that keeps its last result for each `subject`, for as long as that object lives. The subject is
 * compared by identity, and the other argument by value.
 */
export function memoize<Subject extends object, Rest, Value>(
  compute: (subject: Subject, rest: Rest) => Value,
): (subject: Subject, rest: Rest) => Value {
  const results = new WeakMap<Subject, { readonly rest: Rest; readonly value: Value }>();
  return (subject, rest) => {
    const last = results.get(subject);
    const value = last !== undefined && same(last.rest, rest) ? last.value : compute(subject, rest);
    results.set(subject, { rest, value });
    return value;
  };
}
