// Holds the values that the unit tests expect of the YAML reader to what real kubectl stores.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startControlPlane } from "../../src/testing/index.ts";
import { eventually } from "../support/eventually.ts";
import { YAML_CASES } from "./yaml-cases.ts";

const CRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: oddities.test.example }
spec:
  group: test.example
  scope: Cluster
  names: { kind: Oddity, plural: oddities }
  versions:
    - name: v1
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
`;
let controlPlane;

async function apply(yaml) {
  const file = join(controlPlane.directory, "input.yaml");
  await writeFile(file, yaml);
  return JSON.parse(await controlPlane.kubectl("apply", "--output=json", "-f", file));
}

beforeAll(async () => {
  controlPlane = await startControlPlane({ controllerManager: false });
  await apply(CRD);
  await eventually(() => controlPlane.kubectl("get", "oddities"));
});
afterAll(() => controlPlane?.stop());

test.for(YAML_CASES)("kubectl reads $name", async ({ yaml, spec }) => {
  expect((await apply(yaml)).spec).toEqual(spec);
});
