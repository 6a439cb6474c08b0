// On `nocloud`, two controllers of Talos's look for the volume `cidata` under one resource. If one destroys it just as
// the other begins, that one waits for good, and the node never reaches maintenance mode. A slow CPU makes that likely.

const STUCK_SECONDS = 60;

/** True if the console shows that race, and Talos has not got past it since. */
export function isStuckOnCidata(consoleText: string): boolean {
  const lines = consoleText.split("\n").filter((line) => /^\[ *\d+\.\d+\] /.test(line));
  const last = lines.filter((line) => /AcquireController|platform\/cidata/.test(line)).slice(-2);
  if (!["downloading config", "missing -> closed"].every((words) => last.join().includes(words))) return false;
  const secondsOf = (line = "") => Number.parseFloat(line.slice(1));
  return secondsOf(lines.at(-1)) - secondsOf(last[1]) > STUCK_SECONDS;
}
