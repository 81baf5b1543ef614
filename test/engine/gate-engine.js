// An engine whose `spec` holds its actor until the first element of the query's `gate` is set.
export function spec({ gate }) {
  Atomics.wait(gate, 0, 0);
  return {};
}

export const run = () => null;
export const merge = () => null;
