// Usage: NODE make-code-cache.cjs SOURCE CACHE, with the binary's own Node and flags.
// The cache that Node offers for a single executable holds only a script's top level, and compiling the functions
// would take a third of the agent's start. This one holds them all.
const { readFileSync, writeFileSync } = require("node:fs");
const { setFlagsFromString } = require("node:v8");
const { Script } = require("node:vm");

const [source, cache] = process.argv.slice(2);
const text = readFileSync(source, "utf8");
setFlagsFromString("--no-lazy");
const script = new Script(text);
// The cache records the flags, which must be those of the binary again.
setFlagsFromString("--lazy");
writeFileSync(cache, script.createCachedData());
