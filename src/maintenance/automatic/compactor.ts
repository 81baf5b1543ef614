// Compacts in the background: streamed segments always, and any others of a datasource that has an automatic compaction
// config. It looks only at the time chunks that have gained a segment, so its work does not grow with the datasource.
import { descriptorsAfter } from "../../catalog/timeline.ts";
import { messageOf, ThawError } from "../../core/errors.ts";
import { contains, ETERNITY, type Interval } from "../../core/interval.ts";
import { parseJson } from "../../core/json.ts";
import { addPeriod } from "../../core/time/period.ts";
import { wholeChunks } from "../../ingest/spec/data-schema.ts";
import { chunksOf, isFull, isSettled } from "../compact-plan.ts";
import { compact, compactAll, type CompactRequest } from "../compact.ts";
import { inputsIn, type RewriteInput } from "../rewrite-inputs.ts";
import { mapSome, readShape, runRewrite, type RewriteServices } from "../rewrite.ts";
import { parseAutoCompaction, type AutoCompaction } from "./config.ts";
import { dueMerges } from "./merge-plan.ts";

export type CompactorOptions = {
  /** Whether this node is to compact the datasource at this moment. */
  mayCompact: (dataSource: string) => boolean;
  /** Whether this node's streams need all of its cores. */
  isBehind: () => boolean;
  /** A chunk that has gained no rows for this long is compacted fully. */
  quietMs: number;
  signal: AbortSignal;
};

/** A time chunk that may need work. */
type OpenChunk = {
  interval: Interval;
  changedAt: number;
  retryAt: number;
  /** The ids of its segments that are too large to be merged. */
  full: Set<string>;
  /** The latest sets of segments in which a compaction found nothing to do, as when their columns' types differ. */
  fruitless: string[];
};

type Watched = {
  /** The rank of the last segment that has been looked at. */
  rank: number;
  json: string | undefined;
  config: AutoCompaction | undefined;
  chunks: Map<string, OpenChunk>;
};

type Work = { request: CompactRequest; inputs: RewriteInput[] };

const RETRY_MS = 30_000;
/** More than a chunk has sets due at once. */
const FRUITLESS_KEPT = 64;

const keyOf = ({ start, end }: Interval): string => `${start}/${end}`;

/** The config's compaction of one chunk, which a coarser granularity widens. */
const targetOf = ({ request }: AutoCompaction, chunk: Interval): CompactRequest => ({
  ...request,
  interval: request.segmentGranularity ? wholeChunks(chunk, request.segmentGranularity) : chunk,
});

const skipsFrom = ({ skipOffset }: AutoCompaction, latestEnd: number): number =>
  latestEnd === ETERNITY.end ? latestEnd : addPeriod(latestEnd, skipOffset, -1);

const idsOf = (inputs: readonly RewriteInput[]): string => inputs.map(({ segment }) => segment.id).join();

export class Compactor {
  /** Since this node started. */
  readonly totals = { compactions: 0, failures: 0 };
  readonly #services: RewriteServices;
  readonly #options: CompactorOptions;
  readonly #watched = new Map<string, Watched>();
  /** The segments that this compactor has just written, which do not count as new rows. */
  readonly #written = new Set<string>();

  constructor(services: RewriteServices, options: CompactorOptions) {
    this.#services = services;
    this.#options = options;
  }

  /** How many segments are due to be compacted by this node. */
  backlog(): number {
    return this.#openChunks()
      .flatMap(([dataSource, watched, chunk]) => this.#dueIn(dataSource, watched, chunk))
      .reduce((sum, { inputs }) => sum + inputs.length, 0);
  }

  /** Does the first work that is due in each chunk, and tells whether there was any. A failure is logged, and tried again later. */
  async step(): Promise<boolean> {
    let hasWorked = false;
    for (const [dataSource, watched, chunk] of this.#openChunks()) {
      if (this.#options.signal.aborted) return false;
      if (chunk.retryAt > performance.now()) continue;
      const [work] = this.#dueIn(dataSource, watched, chunk);
      if (work) await this.#attempt(work, chunk);
      else if (this.#isQuiet(chunk) && !this.#isTooRecent(dataSource, watched, chunk))
        watched.chunks.delete(keyOf(chunk.interval));
      hasWorked ||= work !== undefined;
    }
    return hasWorked;
  }

  #openChunks(): [string, Watched, OpenChunk][] {
    const { visible } = this.#services.catalog.state().index;
    for (const dataSource of this.#watched.keys()) if (!visible.has(dataSource)) this.#watched.delete(dataSource);
    return [...visible.keys()].filter(this.#options.mayCompact).flatMap((dataSource) => {
      const watched = this.#watch(dataSource);
      return Array.from(watched.chunks.values(), (chunk): [string, Watched, OpenChunk] => [dataSource, watched, chunk]);
    });
  }

  /** Opens the chunks of the new segments. At first, and after a change of config, all are new and count as quiet. */
  #watch(dataSource: string): Watched {
    const state = this.#services.catalog.state();
    const json = state.autoCompactions.get(dataSource)?.json;
    let watched = this.#watched.get(dataSource);
    const isFirst = !watched || watched.json !== json;
    if (!watched || isFirst) {
      const config = json === undefined ? undefined : parseAutoCompaction(parseJson(json));
      this.#watched.set(dataSource, (watched = { rank: -1, json, config, chunks: new Map() }));
    }
    const { timeline } = state.index.visible.get(dataSource)!;
    for (const { segment } of descriptorsAfter(timeline, watched.rank)) {
      if (!segment.isStreamed && !watched.config) continue;
      const { id, interval } = segment;
      const chunk = watched.chunks.get(keyOf(interval)) ?? {
        interval,
        changedAt: -Infinity,
        retryAt: 0,
        full: new Set(),
        fruitless: [],
      };
      if (!this.#written.delete(id) && !isFirst) chunk.changedAt = performance.now();
      watched.chunks.set(keyOf(interval), chunk);
    }
    watched.rank = Math.max(watched.rank, timeline.latestRank);
    return watched;
  }

  #isQuiet({ changedAt }: OpenChunk): boolean {
    return performance.now() - changedAt >= this.#options.quietMs;
  }

  /** Whether the config leaves the chunk alone for now, as too close to the datasource's end. */
  #isTooRecent(dataSource: string, { config }: Watched, { interval }: OpenChunk): boolean {
    const timeline = this.#services.catalog.state().index.visible.get(dataSource)?.timeline;
    return !!config && !!timeline && targetOf(config, interval).interval.end > skipsFrom(config, timeline.latestEnd);
  }

  #dueIn(dataSource: string, watched: Watched, chunk: OpenChunk): Work[] {
    const { catalog } = this.#services;
    const isNew = ({ inputs }: Work): boolean => !chunk.fruitless.includes(idsOf(inputs));
    const streamed = inputsIn(catalog, dataSource, chunk.interval).filter(
      ({ segment }) =>
        segment.isStreamed && !chunk.full.has(segment.id) && keyOf(segment.interval) === keyOf(chunk.interval),
    );
    const merging = (inputs: RewriteInput[]): Work => ({
      request: compact.parse({ type: "compact", dataSource }),
      inputs,
    });
    const pace = this.#isQuiet(chunk) ? "quiet" : this.#options.isBehind() ? "behind" : "steady";
    const merges = dueMerges(streamed, pace).map(merging).filter(isNew);
    if (merges.length > 0 || !watched.config || !this.#isQuiet(chunk) || this.#isTooRecent(dataSource, watched, chunk))
      return merges;
    const request = targetOf(watched.config, chunk.interval);
    const inputs = inputsIn(catalog, dataSource, request.interval).filter(({ segment }) =>
      contains(request.interval, segment.interval),
    );
    return chunksOf(inputs, request).every((own) => isSettled(own, request)) ? [] : [{ request, inputs }].filter(isNew);
  }

  async #attempt({ request, inputs }: Work, chunk: OpenChunk): Promise<void> {
    const { mayCompact, signal } = this.#options;
    const { dataSource } = request;
    try {
      const { version } = await runRewrite(
        this.#services,
        { ...request, isAutomatic: true },
        { signal, threads: 1 },
        async (context) => {
          await mapSome(context, inputs, async (input) => {
            if (isFull(await readShape(context, input), request, context.limits.buildBytes))
              chunk.full.add(input.segment.id);
          });
          const swap = await compactAll(context, inputs, request, () => {});
          if (!mayCompact(dataSource)) throw new ThawError("conflict", "other work on the datasource comes first");
          for (const { segment } of swap.add) this.#written.add(segment.id);
          return swap;
        },
      );
      if (version === null) chunk.fruitless = [idsOf(inputs), ...chunk.fruitless].slice(0, FRUITLESS_KEPT);
      else this.totals.compactions++;
    } catch (error) {
      this.#written.clear();
      // After a conflict the segments have changed, and the next step chooses again.
      if (signal.aborted || (error instanceof ThawError && error.code === "conflict")) return;
      this.totals.failures++;
      chunk.retryAt = performance.now() + RETRY_MS;
      this.#services.logger.warn({ dataSource, cause: messageOf(error) }, "an automatic compaction failed");
    }
  }
}
