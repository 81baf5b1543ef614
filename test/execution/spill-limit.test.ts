// The disk is made to look small, so that a query reaches its share of it after a few megabytes.
import { existsSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { openThaw } from "../support/thaw.ts";

const FREE_BYTES = 4_000_000;

const spillFolders = vi.hoisted(() => new Set<string>());

vi.mock(import("node:fs/promises"), async (importOriginal) => {
  const original = await importOriginal();
  async function statfs(path: string) {
    spillFolders.add(path);
    return { bavail: FREE_BYTES, bsize: 1 };
  }
  return { ...original, statfs } as unknown as typeof original;
});

test("a join that explodes stops when it has spilled its share of the disk, and leaves it to others", async () => {
  const thaw = await openThaw();
  onTestFinished(() => thaw.close());
  const pairs = (lastDay: string) =>
    thaw.submit<any>({
      type: "sql",
      query: `WITH n(t) AS (SELECT * FROM UNNEST(DATE_EXPAND(TIMESTAMP '2000-01-01', TIMESTAMP '${lastDay}', 'P1D')))
        SELECT MAX(place) AS pairs FROM (SELECT ROW_NUMBER() OVER (ORDER BY a.t, b.t) AS place FROM n a, n b)`,
      context: { maxQueryMemory: 400_000 },
    });

  // A century of days makes over a billion pairs.
  const exploding = pairs("2100-01-01");
  await expect(exploding.result).rejects.toMatchObject({
    code: "resourceLimit",
    message: expect.stringContaining("over half of the free space"),
  });
  expect(exploding.stats.bytesSpilled).toBeLessThan(10 * FREE_BYTES);
  expect(spillFolders.size).toBe(1);
  await expect.poll(() => [...spillFolders].filter((folder) => existsSync(folder))).toEqual([]);

  const small = pairs("2000-06-30");
  expect(await small.result).toEqual([{ pairs: 182 * 182 }]);
  expect(small.stats.bytesSpilled).toBeGreaterThan(0);

  // Its rows are spilled several times over, but what has been read back leaves the disk.
  const resorted = pairs("2000-09-30");
  expect(await resorted.result).toEqual([{ pairs: 274 * 274 }]);
  expect(resorted.stats.bytesSpilled).toBeGreaterThan(FREE_BYTES);
});
