import "../rigs/loopback.ts";
import { cpus, loadavg, release } from "node:os";
import { keepRootsInMemory } from "../rigs/root-folder.ts";
import { gap } from "./address-gap.ts";
import { churn } from "./churn.ts";
import { TABLE_HEAD, tableLine } from "./figures.ts";
import { idle } from "./idle.ts";
import { large } from "./large-configs.ts";
import { change, start } from "./reaction.ts";
import { requests, soak } from "./requests.ts";
import { scaling } from "./scaling.ts";

// Measures the shipped binary beside qemu-ga and open-vm-tools. Arguments choose among the parts.

const PARTS = { start, change, gap, churn, requests, idle, soak, scaling, large };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);

const unknown = chosen.find((name) => !Object.hasOwn(PARTS, name));
if (unknown !== undefined) throw new Error(`there is no part "${unknown}", only ${Object.keys(PARTS).join(", ")}`);
if (process.getuid() !== 0) throw new Error("the benchmark needs root, to put its peers into namespaces");

keepRootsInMemory();
const machine = `${cpus().length} × ${cpus()[0].model}, Linux ${release()}, load ${loadavg()[0]}`;
console.log(`${machine}, Node ${process.version}\n\n${TABLE_HEAD}`);
for (const name of chosen) console.log((await PARTS[name]()).map(tableLine).join("\n"));
