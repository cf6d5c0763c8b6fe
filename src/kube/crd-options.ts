import type { CustomResourceConversion, JSONSchemaProps, ValidationRule } from "./api-types.ts";

export interface PrinterColumn {
  name: string;
  type: "string" | "integer" | "number" | "boolean" | "date";
  jsonPath: string;
  description?: string;
  format?: string;
  priority?: number;
}

/** What a generated CRD needs beyond the schemas. */
export interface CrdOptions {
  description?: string;
  printerColumns?: PrinterColumn[];
  scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string };
  /** Default: whether the kind has a `status`. */
  statusSubresource?: boolean;
  /** Paths such as `.spec.color` that field selectors may use. */
  selectableFields?: string[];
  /** CEL rules over the whole object. */
  rules?: ValidationRule[];
  /** Further OpenAPI keywords for the whole object, such as `oneOf`. */
  schema?: JSONSchemaProps;
  /** Among several versions of a kind, marks the one that is stored. */
  storage?: boolean;
  /** Default: `true`. */
  served?: boolean;
  /** Makes the API server warn whoever uses this version, with this text if it is one. */
  deprecated?: boolean | string;

  // The rest belong to the CRD as a whole, so one version may give them for all.
  singular?: string;
  listKind?: string;
  shortNames?: string[];
  categories?: string[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  conversion?: CustomResourceConversion;
}
