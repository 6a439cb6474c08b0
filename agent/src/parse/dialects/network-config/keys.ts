import { defineKeys } from "../../document/section.ts";

export const WRAPPER = defineKeys({ read: ["network"], refuse: "none" });
