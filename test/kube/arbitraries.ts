import * as fc from "fast-check";

/** Fixed, so that a failure is the same on every machine. */
export const seed = 20_240_229;

const digits = (most) => fc.stringMatching(new RegExp(`^[0-9]{1,${most}}$`));
const sign = fc.constantFrom("", "", "+", "-");
const joined = (...parts) => fc.tuple(...parts).map((all) => all.join(""));
const decimal = (most) =>
  fc.oneof(digits(most), joined(digits(most), fc.constant("."), digits(12)), joined(fc.constant("."), digits(4)));
/** Short texts made of the right pieces in any order, most of which are malformed. */
const jumble = (...pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 5 }).map((all) => all.join(""));

const suffix = fc.constantFrom("", ..."n u m k M G T P E Ki Mi Gi Ti Pi Ei e3 E-2 e+10 e-12".split(" "));
export const quantity = joined(sign, decimal(12), suffix);
export const quantityLike = jumble("1", "20", ".", "-", "+", "e", "E", "i", "K", "k", "M", "m", " ");

const unit = fc.constantFrom("ns", "us", "µs", "μs", "ms", "s", "m", "h");
const parts = fc.array(joined(decimal(4), unit), { minLength: 1, maxLength: 3 }).map((all) => all.join(""));
export const duration = joined(sign, parts);
export const durationLike = jumble("0", "15", ".", "-", "+", "h", "m", "s", "n", "d", " ", "9999999");

// Few keys and values, so that selectors often speak of the same label.
const key = fc.constantFrom("a", "example.com/b", "constructor");
const value = fc.constantFrom("x", "y", "");
export const selector = fc.record(
  {
    matchLabels: fc.dictionary(key, value, { maxKeys: 1 }),
    matchExpressions: fc.array(
      fc.oneof(
        fc.record({ key, operator: fc.constantFrom("In", "NotIn"), values: fc.uniqueArray(value, { minLength: 1 }) }),
        fc.record({ key, operator: fc.constantFrom("Exists", "DoesNotExist") }),
      ),
      { maxLength: 3 },
    ),
  },
  { requiredKeys: [] },
);
export const labelKeyLike = jumble("a", "B", "7", ".", "-", "_", "/", "a.b", "x".repeat(62));

/** Every set of labels that those selectors can tell apart. */
export const allLabels = ["a", "example.com/b", "constructor"].reduce(
  (sets, name) => sets.flatMap((labels) => [labels, ...["x", "y", "", "z"].map((v) => ({ ...labels, [name]: v }))]),
  [{}],
);
