export type { Clock } from "./clock.ts";
export { VmtoolsError, type VmtoolsErrorCode } from "./error.ts";
export {
  type Disk,
  type OsInfo,
  reportDisks,
  reportHostName,
  reportNics,
  reportOs,
  reportUptime,
} from "./guest-facts.ts";
export { getGuestinfo, setGuestinfo } from "./guestinfo.ts";
export { MAX_RECEIVE_BYTES, MAX_SEND_BYTES, type Transport } from "./link.ts";
export {
  type Dns,
  encodeNicInfo,
  encodeNicInfoV2,
  NIC_INFO_LIMITS,
  type Nic,
  type NicAddress,
  type NicInfo,
  type Route,
} from "./nic-info.ts";
export type { Reply, Requester } from "./rpci.ts";
export { type Answer, type CommandHandler, RESET_ANSWER, type ServeOptions } from "./tclo.ts";
export { answerVix, type ToolsState, VIX_COMMAND } from "./vix.ts";
export { dmiSaysVmware, openVmtools, type Vmtools, type VmtoolsOptions } from "./vmtools.ts";
