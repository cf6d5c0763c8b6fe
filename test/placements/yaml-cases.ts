/** Custom resources on which YAML parsers disagree, and the `spec` that kubectl stores for each. */
export const YAML_CASES = Object.entries({
  integers: [" [0640, 0o640, 0x1F, -0X1f, 0b101, 1_000, 0_7, 08, +1, 0]", [416, 416, 31, -31, 5, 1000, 7, 8, 1, 0]],
  fractions: [" [1e3, 1_0.5, -.5, 1., 09.5]", [1000, 10.5, -0.5, 1, 9.5]],
  booleans: [' [on, Off, yes, N, TRUE, "no", oN]', [true, false, true, false, true, "no", "oN"]],
  "text that looks like more": [
    " [=, 2026-03-01, 12:30, 1.2.3, 12e3456, 0x, _1, 100m, <<]",
    ["=", "2026-03-01", "12:30", "1.2.3", "12e3456", "0x", "_1", "100m", "<<"],
  ],
  tags: [
    " [!!binary aGk=, !!str 12, !!int '12', !!float 1, !!timestamp 2026-03-01, !own 12]",
    ["hi", "12", 12, 1, "2026-03-01", "12"],
  ],
  "keys that are not text": [' { on: a, 0x10: b, 1.10: c, "<<": d }', { true: "a", 16: "b", 1.1: "c", "<<": "d" }],
  "a repeated key": ["\n  a: { b: 1 }\n  a: { c: 2 }", { a: { c: 2 } }],
  "a merge of a list": [" { <<: [{ a: 1, b: 1 }, { b: 2, c: 2 }], a: 3 }", { a: 3, b: 1, c: 2 }],
  "merges after a key and after each other": ["\n  a: 0\n  <<: { a: 1, b: 1 }\n  <<: { b: 2 }", { a: 1, b: 2 }],
  "quoted text with too little indentation": [
    `\n  a: '{\n"b": 1\n}'\n  c:\n  - "d\n  e"\n  - f\n  - |\n   g\n  h: i`,
    { a: '{ "b": 1 }', c: ["d e", "f", "g\n"], h: "i" },
  ],
  "brackets with too little indentation": [
    '\n  a: [\n  1,\n\t2\n]\n  b:\n  - {\n"c": 3 }\n  - d',
    { a: [1, 2], b: [{ c: 3 }, "d"] },
  ],
  "tabs and comments": ['\n  a:\t1\t# one\n  b: "c"# two\n  d: |\n    e\n    \tf', { a: 1, b: "c", d: "e\n\tf\n" }],
}).map(([name, [text, value]], index) => ({
  name,
  spec: { value },
  yaml: `apiVersion: test.example/v1\nkind: Oddity\nmetadata: { name: odd-${index} }\nspec:\n value:${text}\n`,
}));
