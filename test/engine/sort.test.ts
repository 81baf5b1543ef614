// The radix sort, against JavaScript's own stable sort.
import fc from "fast-check";
import { expect, test } from "vitest";
import { columnOfValues } from "../../src/core/batch.ts";
import { sortedRows } from "../../src/engine/sort.ts";

/** Longs whose differences lie in a few bits at any height, in several such bands at once, or in all bits. */
const anyBand = fc.record({ bits: fc.integer({ min: 1, max: 64 }), shift: fc.integer({ min: 0, max: 63 }) });
const anyKey = fc.record({
  bands: fc.array(anyBand, { minLength: 1, maxLength: 3 }),
  base: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
  hasNulls: fc.boolean(),
  descending: fc.boolean(),
});

const compare = (a: bigint | null, b: bigint | null) => (a === b ? 0 : a === null || (b !== null && a < b) ? -1 : 1);

test("rows are in the order of their keys, and ties keep their places", () => {
  let state = 1n;
  const draw = (bits: number) => (state = BigInt.asUintN(64, state * 6364136223846793005n + 1n)) >> BigInt(64 - bits);
  const anyRows = fc.constantFrom(2, 40, 41, 300, 9000);
  const property = fc.property(anyRows, fc.array(anyKey, { minLength: 1, maxLength: 3 }), (rows, keys) => {
    const places = Array.from({ length: rows }, (_, row) => row);
    const values = keys.map(({ bands, base, hasNulls }) =>
      places.map(() => {
        const long = bands.reduce((sum, { bits, shift }) => sum + (draw(bits) << BigInt(shift)), base);
        return hasNulls && draw(2) === 0n ? null : BigInt.asIntN(64, long);
      }),
    );
    const columns = values.map((own, key) => columnOfValues({ name: `${key}`, type: "LONG", multiValue: false }, own));
    const order = keys.map(({ descending }, key) => ({ column: `${key}`, descending, order: null }));
    const expected = places.toSorted((a, b) =>
      values.reduce((found, own, key) => found || compare(own[a]!, own[b]!) * (keys[key]!.descending ? -1 : 1), 0),
    );
    expect(sortedRows({ rows, columns }, order).join()).toBe(expected.join());
  });
  fc.assert(property, { seed: 1, numRuns: 120, unbiased: true });
});
