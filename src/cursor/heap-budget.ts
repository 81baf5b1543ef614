// Computed values live on the heap, and running out of that ends the thread, so whoever keeps them counts them.
import { resourceLimit } from "../core/errors.ts";
import { isJsonObject, type Value } from "../core/values.ts";
import { threadArena } from "../kernels/arena.ts";

function sizeOf(value: Value): number {
  if (typeof value === "string" || value instanceof Uint8Array) return value.length;
  const parts = Array.isArray(value) ? value : isJsonObject(value) ? Object.values(value) : [];
  return parts.reduce<number>((sum, part) => sum + 8 + sizeOf(part), 0);
}

/** Gives a function that counts characters until they are too many to keep, and then throws. */
export function textBudget(): (characters: number) => void {
  const limit = threadArena().capacity / 4;
  let kept = 0;
  return (characters) => {
    if ((kept += characters) <= limit) return;
    throw resourceLimit(
      `an expression's values in one task pass the limit of ${limit} characters (a quarter of processing.arenaBytes)`,
    );
  };
}

/** Gives a function that passes values through until they are too much to keep, and then throws. */
export function heapBudget(): <V extends Value>(value: V) => V {
  const spend = textBudget();
  return (value) => {
    spend(sizeOf(value));
    return value;
  };
}
