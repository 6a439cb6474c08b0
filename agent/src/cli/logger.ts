import type { Logger } from "../model/ports.ts";
import { printable } from "../model/quote.ts";
import type { LogLevel } from "../model/settings.ts";

const LEVELS: readonly LogLevel[] = ["debug", "info", "warn", "error"];

/** Writes `level message key=value ...` lines. Talos adds the time and the service's name. */
export function createLogger(
  threshold: () => LogLevel = () => "warn",
  write: (line: string) => void = (line) => process.stderr.write(line),
): Logger {
  const at =
    (level: LogLevel): Logger[LogLevel] =>
    (message, fields = {}) => {
      if (LEVELS.indexOf(level) < LEVELS.indexOf(threshold())) return;
      const pairs = Object.entries(fields).map(([key, value]) => ` ${key}=${quoted(String(value))}`);
      write(`${printable(`${level} ${message}${pairs.join("")}`)}\n`);
    };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

function quoted(value: string): string {
  return /^[^\s"=]+$/.test(value) ? value : JSON.stringify(value);
}
