import { defineKeys } from "../../document/section.ts";

export const OVF = defineKeys({
  read: [
    "instance-id",
    "local-hostname",
    "hostname",
    "network-config",
    "user-data",
    "metadata",
    "metadata.encoding",
    "userdata",
    "userdata.encoding",
  ],
  quiet: ["talos.config"],
  ignored: ["public-keys", "password", "seedfrom"],
  vital: ["metadata", "network-config"],
  refuse: "none",
});
