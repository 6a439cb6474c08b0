// The two documents of an extension, as Talos 1.10 to 1.14 define them in pkg/machinery/extensions. Talos ignores a
// field that it does not know; these refuse it, as it is most likely a misspelling.
import * as v from "valibot";

const text = v.pipe(v.string(), v.nonEmpty("must not be empty"));
const absolutePath = v.pipe(v.string(), v.startsWith("/", "must be an absolute path"));
const optionalList = <Item extends v.GenericSchema>(item: Item) => v.optional(v.array(item));

export const manifestSchema = v.strictObject({
  version: v.literal("v1alpha1"),
  metadata: v.strictObject({
    name: text,
    // The version becomes a node label's value, which cannot hold "+".
    version: v.pipe(v.string(), v.regex(/^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$/, "must be semver without +build")),
    author: text,
    description: text,
    extraInfo: v.optional(v.string()),
    compatibility: v.strictObject({
      talos: v.strictObject({
        version: v.pipe(
          v.string(),
          v.regex(/^>= ?v?\d+\.\d+\.\d+( < ?v?\d+\.\d+\.\d+)?$/, 'must be ">= vX.Y.Z", and may end in " < vX.Y.Z"'),
        ),
      }),
    }),
  }),
});

const dependency = v.pipe(
  v.strictObject({
    service: v.optional(text),
    path: v.optional(absolutePath),
    network: v.optional(
      v.pipe(v.array(v.picklist(["addresses", "connectivity", "hostname", "etcfiles"])), v.nonEmpty()),
    ),
    time: v.optional(v.literal(true)),
    configuration: v.optional(v.literal(true)),
  }),
  v.check((item) => Object.keys(item).length === 1, "must hold exactly one condition"),
);

export const serviceSchema = v.strictObject({
  name: v.pipe(v.string(), v.regex(/^[-_a-z0-9]+$/, "must hold only a-z, 0-9, - and _")),
  restart: v.picklist(["always", "never", "untilSuccess"]),
  logToConsole: v.optional(v.boolean()),
  depends: optionalList(dependency),
  container: v.strictObject({
    entrypoint: text,
    args: optionalList(v.string()),
    environment: optionalList(v.string()),
    environmentFile: v.optional(absolutePath),
    mounts: optionalList(
      v.strictObject({ source: absolutePath, destination: absolutePath, type: text, options: optionalList(text) }),
    ),
    security: v.optional(
      v.strictObject({
        writeableSysfs: v.optional(v.boolean()),
        writeableRootfs: v.optional(v.boolean()),
        maskedPaths: optionalList(absolutePath),
        readonlyPaths: optionalList(absolutePath),
        rootfsPropagation: v.optional(v.picklist(["shared", "slave", "private", "unbindable"])),
      }),
    ),
  }),
});
