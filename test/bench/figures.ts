import { readdirSync, readFileSync } from "node:fs";

/** One line of the benchmark's table. A target is either a highest value or a highest ratio to `beside`. */
export interface Row {
  what: string;
  unit: string;
  value: number;
  beside?: [name: string, value: number];
  most?: number;
  mostRatio?: number;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** The median of each contestant's own figures. They take turns, so that a slow moment is shared among them. */
export async function inTurns(rounds: number, ...contestants: (() => Promise<number>)[]): Promise<number[]> {
  const figures = contestants.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, measure] of contestants.entries()) figures[index].push(await measure());
  }
  return figures.map(median);
}

export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const field = (text: string, name: string) => Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(text)[1]);

export function memoryOf(pid: number) {
  const text = readFileSync(`/proc/${pid}/smaps_rollup`, "utf8");
  return { resident: field(text, "Rss") / 1024, anonymous: field(text, "Anonymous") / 1024 };
}

/** Of all its threads so far. A thread wakes once for each time that it went to sleep. */
export function activityOf(pid: number) {
  const total = { cpuMs: 0, wakeUps: 0 };
  for (const thread of readdirSync(`/proc/${pid}/task`)) {
    const read = (name: string) => readFileSync(`/proc/${pid}/task/${thread}/${name}`, "utf8");
    total.cpuMs += Number.parseInt(read("schedstat"), 10) / 1e6;
    total.wakeUps += field(read("status"), "voluntary_ctxt_switches");
  }
  return total;
}

const short = (value: number) =>
  (value >= 1000 ? Math.round(value) : Number(value.toPrecision(3))).toLocaleString("en");

export const TABLE_HEAD = "| | Agent | Beside | Ratio | Target |\n|---|---|---|---|---|";

export function tableLine({ what, unit, value, beside, most, mostRatio }: Row): string {
  const ratio = beside?.[1] ? value / beside[1] : undefined;
  const limit = most ?? (mostRatio === undefined ? undefined : mostRatio * beside[1]);
  const target = most === undefined ? `${mostRatio}×` : `${most} ${unit}`;
  const cells = [
    what,
    `${short(value)} ${unit}`,
    beside ? `${beside[0]}: ${short(beside[1])} ${unit}` : "",
    ratio === undefined ? "" : `${Number(ratio.toPrecision(2))}×`,
    limit === undefined ? "" : `${target}${value <= limit ? "" : ", **missed**"}`,
  ];
  return `| ${cells.join(" | ")} |`;
}
