import { openKernelNetwork } from "../../agent/src/host/netlink/index.ts";

// A program for a private network namespace or the test VM. Its argument is a JSON list of ["add" | "remove", item].
// It prints what each call to the agent's netlink port gave, or the message of its error.

const kernel = openKernelNetwork();
const results = [];
for (const [action, item] of JSON.parse(process.argv[2])) {
  results.push(await kernel[action](item).catch((error) => error.message));
}
console.log(JSON.stringify(results));
