import type { FileName } from "../../model/metadata.ts";
import { custCfgDialect } from "./cust-cfg/index.ts";
import type { Dialect } from "./dialect.ts";
import { interfacesDialect } from "./interfaces/index.ts";
import { guestinfoDialect, noCloudDialect, openStackMetaDialect, overridesDialect } from "./meta-data/index.ts";
import { networkConfigDialect } from "./network-config/index.ts";
import { ovfDialect, propertiesDialect } from "./ovf/index.ts";
import { userDataDialect } from "./user-data/index.ts";

/**
 * The dialect of each file that a source can give. Files are read in this order, so a later one overrides the host name
 * of an earlier one. A file without a name goes to the first dialect that recognises it.
 */
export const DIALECTS: Readonly<Record<FileName | "interfaces", Dialect>> = {
  "ovf-env.xml": ovfDialect,
  properties: propertiesDialect,
  "cust.cfg": custCfgDialect,
  interfaces: interfacesDialect,
  "user-data": userDataDialect,
  "network-config": networkConfigDialect,
  "network_data.json": networkConfigDialect,
  "meta_data.json": openStackMetaDialect,
  "meta-data": noCloudDialect,
  metadata: guestinfoDialect,
  overrides: overridesDialect,
};
