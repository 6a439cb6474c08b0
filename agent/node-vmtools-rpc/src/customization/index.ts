// `node-vmtools-rpc/customization`. It has an entry point of its own, so that a program can load it on first use.
export { HgfsServer } from "./hgfs-server.ts";
export { type DeployPackage, MAX_PACKAGE_BYTES, rawFileNames, readPackage } from "./package.ts";
export { connectNics, DEPLOY_STATES, type DeployState, reportDeployState } from "./states.ts";
export { type DeployHandlers, type DeployOptions, deployHandlers } from "./transfer.ts";
