import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { stringifyJson } from "../../src/kube/json.ts";
import { FIXTURE, read, useFolder } from "./folder.ts";

const { at, write } = useFolder();

describe("files as people save them", () => {
  const yaml = readFileSync(FIXTURE, "utf8");
  const utf16 = (text) => Buffer.from(text, "utf16le");
  const bare = ({ apiVersion, kind, ...rest }) => rest;

  test.each(
    Object.entries({
      "a byte order mark and CRLF": () => `\uFEFF${yaml.replaceAll("\n", "\r\n")}`,
      "UTF-16": () => utf16(`\uFEFF${yaml}`),
      "big-endian UTF-16": () => utf16(`\uFEFF${yaml}`).swap16(),
      "joined files and empty documents": () => `---\n---\n\uFEFF${yaml}\n---\n\uFEFF${yaml}---\n`,
      "YAML 1.1 scalars": () => yaml.replaceAll("served: true", "served: yes").replace("maxItems: 50", "maxItems: 062"),
      "null settings": () => yaml.replace("  scope: Cluster", "  scope: Cluster\n  conversion:"),
      "merge keys": () => yaml.replace("coolDown: *ramp", "coolDown: { <<: *ramp }"),
      "a JSON array": (crds) => stringifyJson(crds),
      "JSON objects one after another": (crds) => crds.map(stringifyJson).join("\n"),
      "a List": (crds) => stringify({ apiVersion: "v1", kind: "List", items: crds }, { version: "1.1" }),
      "the API server's own list": (crds) =>
        stringifyJson({ apiVersion: crds[0].apiVersion, kind: "CustomResourceDefinitionList", items: crds.map(bare) }),
    }),
  )("%s", async (_name, save) => {
    const crds = await read(FIXTURE);
    expect(await read(write("saved.txt", save(crds)))).toEqual(crds);
  });

  test("a folder, without its hidden and other files", async () => {
    for (const name of ["README.md", ".git/x.yaml", "node_modules/x.json"]) write(`folder/${name}`, "{ [");
    write("folder/deep/CRDS.YML", yaml);
    expect(await read(at("folder"))).toEqual(await read(FIXTURE));
  });

  test.each([
    ["found no object of kind CustomResourceDefinition in", ""],
    [/bad\.yaml: not valid YAML or JSON: .* at line 2/, "a:\n\tb: 1"],
    ["helm template", `{{- if .Values.crds }}\n${yaml}{{- end }}`],
    [/bad\.yaml: not valid YAML or JSON: .* at line \d+/, yaml.replaceAll("kind: ", "kind:\u00a0")],
    ["UTF-16 with no byte order mark", utf16("kind: List")],
    ["not valid UTF-8 text; save it as UTF-8", Buffer.from(yaml, "latin1")],
    ["multipleOf: expected a number", yaml.replace("multipleOf: 0.5", "multipleOf: half")],
    ["unpack it if it is an archive", Buffer.from([0x1f, 0x8b, 8, 0, 0, 0])],
    ["circular", "&a [*a]"],
    ["only apiextensions.k8s.io/v1", yaml.replace("k8s.io/v1", "k8s.io/v1beta1")],
    [/kilns\.pottery\.example\.com: .*properties\.fan: the value true .* quote it/, yaml.replace('"on"', "on")],
    ["properties.gas: it has no type", yaml.replace("gas: { type: boolean }", "gas: { $ref: '#/gas' }")],
    ["properties.gas: Invalid input", yaml.replace("gas: { type: boolean }", "gas:")],
    ["exactly one needs storage", yaml.replace("storage: false", "storage: true")],
    ["differs between", `${yaml}---\n${yaml.replace("maxItems: 50", "maxItems: 5")}`],
  ])("bad input is explained: %s", async (message, content) => {
    await expect(read(write("bad.yaml", content))).rejects.toThrow(message);
  });
});
