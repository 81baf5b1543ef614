// A stored column's value in a row, as terms that read its block as it is packed.
import { FORMS } from "../segment/internal-file.ts";
import { element, FALSE, isMasked, op, parameter, ROW, type Access, type Term } from "../kernels/terms.ts";
import type { PackedBlock, PackedColumn } from "./packed-table.ts";

/** `value` is a long, a double or a dictionary id. A coded column's null is id 0, and has no flag. */
export type StoredTerms = { value: Term; isNull: Term };

const OFFSETS: Record<number, Access> = { 1: "u8", 2: "u16", 4: "u32", 8: "i64" };

export const packedLong = (width: number, offsets: Term, base: Term): Term =>
  width === 0 ? base : op("i64.add", element(OFFSETS[width]!, offsets, ROW), base);

/** A block's encoding as one number: its width in the low four bits, its form in the next two, and whether it has a scale. */
const encodingOf = ({ width, form, scale }: PackedBlock): number =>
  width | (FORMS.indexOf(form) << 4) | (Math.sign(scale) << 6);

function decoded(encoding: number, values: Term, base: Term, divisor: Term): Term {
  const [width, form, hasScale] = [encoding & 15, FORMS[(encoding >> 4) & 3], encoding >> 6 === 1];
  if (form === "float32") return op("f64.promote_f32", element("f32", values, ROW));
  if (form === "float64") return element("f64", values, ROW);
  const long = packedLong(width, values, base);
  if (form === "offsets") return long;
  return hasScale ? op("f64.div", op("f64.convert_i64_s", long), divisor) : op("f64.convert_i64_s", long);
}

export function storedTerms({ kind, hasNullFlags }: PackedColumn, block: () => PackedBlock): StoredTerms {
  const [values, base] = [parameter("i32", () => block().values), parameter("i64", () => block().base)];
  const divisor = kind === "double" ? parameter("f64", () => 10 ** block().scale) : FALSE;
  const value: Term = {
    kind: "variant",
    type: kind === "double" ? "f64" : "i64",
    args: [values, base, divisor],
    name: "packed",
    choose: () => encodingOf(block()),
    expand: (encoding) => decoded(encoding, values, base, divisor),
  };
  if (!hasNullFlags) return { value, isNull: FALSE };
  const flags = parameter("i32", () => block().nulls);
  const isNull: Term = {
    kind: "variant",
    type: "i32",
    args: [flags],
    name: "nullFlag",
    choose: () => Number(block().nulls !== 0),
    expand: (hasFlags) => (hasFlags ? isMasked(flags, ROW) : FALSE),
  };
  return { value, isNull };
}
