import { sha256 } from "../outputs.ts";
import { BUILD_TIME, NAME, VERSION } from "../project.ts";
import type { Component } from "./components.ts";

const spdxId = (name: string, version: string) => `SPDXRef-${`${name}-${version}`.replace(/[^A-Za-z0-9.]+/g, "-")}`;

/** An SPDX 2.3 document. `npm sbom` would list what is installed, not what is bundled, and knows no system library. */
export function spdxDocument(arch: string, components: readonly Component[]): object {
  const agent = spdxId(NAME, VERSION);
  const common = { downloadLocation: "NOASSERTION", filesAnalyzed: false };
  const packages = [
    { SPDXID: agent, name: NAME, versionInfo: VERSION, licenseDeclared: "MPL-2.0", ...common },
    ...components.map(({ name, version, licence, origin, purl, checksum }) => ({
      SPDXID: spdxId(name, version),
      name,
      versionInfo: version,
      licenseDeclared: licence,
      sourceInfo: origin,
      ...common,
      ...(checksum && { checksums: [checksum] }),
      externalRefs: [{ referenceCategory: "PACKAGE-MANAGER", referenceType: "purl", referenceLocator: purl }],
    })),
  ];
  const name = `${NAME}-${VERSION}-${arch}`;
  return {
    spdxVersion: "SPDX-2.3",
    dataLicense: "CC0-1.0",
    SPDXID: "SPDXRef-DOCUMENT",
    name,
    documentNamespace: `https://spdx.org/spdxdocs/${name}-${sha256(JSON.stringify(packages))}`,
    creationInfo: { created: BUILD_TIME, creators: [`Tool: ${NAME}-build-${VERSION}`] },
    packages,
    relationships: [
      { spdxElementId: "SPDXRef-DOCUMENT", relationshipType: "DESCRIBES", relatedSpdxElement: agent },
      ...packages
        .slice(1)
        .map(({ SPDXID }) => ({ spdxElementId: agent, relationshipType: "CONTAINS", relatedSpdxElement: SPDXID })),
    ],
  };
}
