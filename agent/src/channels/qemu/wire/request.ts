import { describeError } from "../../../model/error.ts";
import { type Arguments, NO_ARGUMENTS } from "../commands/arguments.ts";
import { encode, type Json, type Received } from "./json.ts";
import { excerpt, ProtocolError } from "./protocol-error.ts";

export interface Request {
  readonly name: string;
  readonly arguments: Arguments;
  readonly id?: Received;
  /** Set if the input was no valid request. It still gets its reply in turn. */
  readonly error?: ProtocolError;
}

export function toRequest(value: Received | ProtocolError): Request {
  if (value instanceof ProtocolError) return { name: "", arguments: NO_ARGUMENTS, error: value };
  if (!(value instanceof Map)) return invalid("must be a JSON object");
  const id = value.get("id");
  let name: string | undefined;
  let given = NO_ARGUMENTS;
  for (const [key, member] of value) {
    if (key === "execute") {
      if (typeof member !== "string") return invalid("member 'execute' must be a string", id);
      name = member;
    } else if (key === "arguments") {
      if (!(member instanceof Map)) return invalid("member 'arguments' must be an object", id);
      given = member;
    } else if (key !== "id") return invalid(`member '${excerpt(key)}' is unexpected`, id);
  }
  return name === undefined ? invalid("lacks member 'execute'", id) : { name, arguments: given, id };
}

function invalid(fault: string, id?: Received): Request {
  return { name: "", arguments: NO_ARGUMENTS, id, error: new ProtocolError(`QMP input ${fault}`) };
}

export function successLine({ id }: Request, value: Json): string {
  return `{"return": ${encode(value)}${id === undefined ? "" : `, "id": ${encode(id)}`}}\n`;
}

export function errorLine({ id }: Request, error: unknown): string {
  const { errorClass, description } = error instanceof ProtocolError ? error : new ProtocolError(describeError(error));
  return `${encode({ id, error: { class: errorClass, desc: description } })}\n`;
}
