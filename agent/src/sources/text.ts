import { readFileStart } from "../host/kernel-files.ts";
import { visibleText } from "../model/text.ts";

const MAX_LINE_BYTES = 64 * 1024;

export function trimmedText(bytes: Uint8Array): string {
  return visibleText(bytes).trim();
}

/** Undefined if the file does not exist. Any other failure throws, so that an unreadable source is not taken as absent. */
export function readShortText(path: string): string | undefined {
  const bytes = readFileStart(path, MAX_LINE_BYTES);
  return bytes && trimmedText(bytes);
}

/** cloud-init blanks a value by writing `---`, as guestinfo cannot be deleted. */
export function isBlank(bytes: Uint8Array): boolean {
  const isBlankText = (text: string) => text === "" || text === "---";
  // The start is checked first, to spare the decoding of a large value.
  return isBlankText(trimmedText(bytes.subarray(0, 96))) && isBlankText(trimmedText(bytes));
}
