const QUOTED_LENGTH = 200;

/** An error reply. It is no Error: a stack trace for each stray byte from the host would only cost time. */
export class ProtocolError {
  readonly description: string;
  readonly errorClass: "GenericError" | "CommandNotFound";

  constructor(description: string, errorClass: ProtocolError["errorClass"] = "GenericError") {
    this.description = description;
    this.errorClass = errorClass;
  }
}

export function syntaxError(cause: string): ProtocolError {
  return new ProtocolError(`JSON parse error, ${cause}`);
}

/** Shortens the host's own text for quoting in an error. */
export function excerpt(text: string): string {
  return text.length > QUOTED_LENGTH ? `${text.slice(0, QUOTED_LENGTH)}...` : text;
}
