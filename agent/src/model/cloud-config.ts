/** True if user data starts with the `#cloud-config` line, which may follow cloud-init's template line. */
export function isCloudConfig(userData: string): boolean {
  return /^(?:## *template:.*\s+)?#\s*cloud-config(?:\s|$)/i.test(userData.trimStart().slice(0, 256));
}
