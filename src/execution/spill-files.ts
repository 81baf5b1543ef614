// One query's spill files. Each is deleted once all of its batches have been read, so a query that partitions its rows again
// and again takes the disk that they need, and not that much for each time.
import { randomUUID } from "node:crypto";
import { rm, statfs } from "node:fs/promises";
import { join } from "node:path";
import { resourceLimit } from "../core/errors.ts";
import type { BatchRef, Extent } from "../engine/exchange/batch-ref.ts";

const extentsOf = (refs: readonly BatchRef[]): Extent[] =>
  refs.flatMap(({ data }) => ("spilled" in data ? [data.spilled] : []));

export class SpillFiles implements AsyncDisposable {
  readonly #spillDir: string;
  readonly #folder: string;
  /** By path. `unread` counts the references to its batches that a task may still be given. */
  readonly #files = new Map<string, { bytes: number; unread: number }>();
  #bytes = 0;

  constructor(spillDir: string) {
    this.#spillDir = spillDir;
    this.#folder = join(spillDir, `query-${randomUUID()}`);
  }

  newPath(): string {
    return join(this.#folder, randomUUID());
  }

  /** Takes on a file that has been written. Throws if the query has more than its share of the disk. */
  async add(path: string, extents: readonly Extent[]): Promise<void> {
    const bytes = extents.reduce((sum, { length }) => sum + length, 0);
    this.#files.set(path, { bytes, unread: extents.length });
    this.#bytes += bytes;
    // The cache and other queries need the same disk.
    const { bavail, bsize } = await statfs(this.#folder);
    if (this.#bytes > bavail * bsize)
      throw resourceLimit(
        `the query has spilled ${this.#bytes} bytes, which is over half of the free space in ${this.#spillDir}`,
      );
  }

  /** A task has used up its inputs, but for those that are shared, and those that it gives back among its outputs. */
  async afterTask(inputs: readonly BatchRef[], outputs: readonly BatchRef[]): Promise<void> {
    for (const { path } of extentsOf(outputs)) this.#files.get(path)!.unread++;
    const finished = extentsOf(inputs.filter(({ isShared }) => !isShared)).filter(
      ({ path }) => --this.#files.get(path)!.unread === 0,
    );
    for (const { path } of finished) {
      this.#bytes -= this.#files.get(path)!.bytes;
      this.#files.delete(path);
      await rm(path, { force: true });
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await rm(this.#folder, { recursive: true, force: true });
  }
}
