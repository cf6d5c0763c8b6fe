import * as fc from "fast-check";
import { expect, test } from "vitest";
import { plainDocuments } from "../../src/files/plain-yaml.ts";
import { formatObjects, valueOfDocument, yamlDocuments } from "../../src/files/yaml.ts";

const careful = (text) => Array.from(yamlDocuments([text]), valueOfDocument);

const PIECES = [
  ...["a: ", "b: ", "a:", "- ", "-", "? ", ":", ",", "[", "]", "{", "}", "'", '"', "'q'", '"r"', "\\", "\\n", " #c"],
  ...["\n", "\n", "\n ", "\n  ", "\n   ", " ", "\t", "|\n  ", ">\n  ", "|-\n ", "|+\n ", ">+\n ", "\n---\n", "---"],
  ...["x", "y z", "010", "on", "~", ".inf", "<<: ", "__proto__: ", "&a ", "*a", "!!str ", "\n...\n", "%", "\ufeff"],
];

test("whatever the quick reader takes, it reads as the careful one does", async () => {
  const pieces = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 8 });
  const texts = await fc.sample(fc.tuple(fc.constantFrom("k: ", "k:\n ", "- ", ""), pieces), {
    seed: 1,
    numRuns: 10_000,
  });
  const taken = texts.map(([start, rest]) => start + rest.join("")).filter(plainDocuments);
  expect(taken.length).toBeGreaterThan(1000);
  for (const text of taken) expect(plainDocuments(text), JSON.stringify(text)).toEqual(careful(text));
});

test("it takes what a tool renders, and counts documents as the careful one does", () => {
  const object = { kind: "A", spec: { list: [1, "1", "no", null, {}], text: "a\n\tb\n\n  c\n", long: 2n ** 60n } };
  const text = `# Source: a\n${formatObjects([object])}---\n# empty\n${formatObjects([object])}`;
  expect(plainDocuments(text)).toEqual([object, null, object]);
  expect(careful(text)).toEqual([object, null, object]);
});
