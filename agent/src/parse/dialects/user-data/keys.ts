import { defineKeys } from "../../document/section.ts";

export const CLOUD_CONFIG = defineKeys({
  read: ["hostname", "fqdn", "prefer_fqdn_over_hostname", "preserve_hostname"],
});
