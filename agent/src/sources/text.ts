export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Text for recognising a value, however it was saved. It never fails, so it is not for interpreting one. */
export function looseText(bytes: Uint8Array): string {
  const [first, second] = bytes;
  const isLittle = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const isBig = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0);
  const even = asBuffer(bytes).subarray(0, bytes.length - (bytes.length % 2));
  const text =
    isLittle || isBig ? (isBig ? Buffer.from(even).swap16() : even).toString("utf16le") : asBuffer(bytes).toString();
  // `trim` takes a byte order mark too. Firmware and C tools end strings with a NUL.
  return text.replace(/\0{1,2}$/, "").trim();
}

/** cloud-init blanks a value by writing `---`, as guestinfo cannot be deleted. */
export function isBlank(bytes: Uint8Array): boolean {
  const isBlankText = (text: string) => text === "" || text === "---";
  return isBlankText(looseText(bytes.subarray(0, 96))) && isBlankText(looseText(bytes));
}
