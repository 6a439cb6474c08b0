/** A name that Linux accepts for a link and that is safe in a selector: it has no glob character. */
export function isLinkName(text: string): boolean {
  return /^\w[\w.-]{0,14}$/.test(text);
}

export function isGlob(text: string): boolean {
  return /[*?[]/.test(text);
}
