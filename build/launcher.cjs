// The binary's main script. It runs the bundle from the code cache that build/make-code-cache.cjs made.
const { getRawAsset } = require("node:sea");
const { Script } = require("node:vm");

const asset = (name) => Buffer.from(getRawAsset(name));
const script = new Script(asset("source").toString(), { filename: __filename, cachedData: asset("cache") });
if (script.cachedDataRejected) process.emitWarning("the code cache was rejected, which slows the start");
script.runInThisContext()(require, __filename, __dirname);
