// Plans of the statements that were run lately. A dashboard repeats its queries, and planning one costs as much as
// running it over a small table. Only plans are kept, never results.
import { LRUCache } from "lru-cache";
import type { Catalog } from "../../catalog/index.ts";
import { fingerprintOf } from "../../core/fingerprint.ts";
import type { SqlEnvironment, SqlTable } from "../../sql/plan-types.ts";

/** In bytes of serialized requests. Their plans take some tens of times as much. */
const MAX_REQUEST_BYTES = 2 ** 19;

/** What a plan assumes of a table. The number of rows only orders joins, so its magnitude is enough. */
const signatureOf = (table: SqlTable | undefined): string =>
  JSON.stringify([table?.columns, Math.round(Math.log2(table?.rowCount ?? 0))]);

type TableUse = { schema: string; name: string; signature: string };

/** `checkedAt` is the latest snapshot in which the tables were seen to be as the plan assumes. */
type Entry = { plan: unknown; tables: TableUse[]; checkedAt: WeakRef<object> };

const caches = new WeakMap<Catalog, LRUCache<string, Entry>>();

/** Plans, and lists the tables that were looked up. Null if the plan depends on more: the clock, files or metadata. */
function planRecording<Plan>(
  environment: SqlEnvironment,
  makePlan: (environment: SqlEnvironment) => Plan,
): { plan: Plan; tables: TableUse[] | null } {
  const tables: TableUse[] = [];
  let isReusable = true;
  const unrepeatable =
    <Args extends unknown[], Result>(read: (...args: Args) => Result) =>
    (...args: Args): Result => {
      isReusable = false;
      return read(...args);
    };
  const plan = makePlan({
    ...environment,
    now: unrepeatable(environment.now),
    tableNames: unrepeatable(environment.tableNames),
    checkExternal: environment.checkExternal && unrepeatable(environment.checkExternal),
    findTable(schema, name) {
      const table = environment.findTable(schema, name);
      if (table?.rows) isReusable = false;
      else tables.push({ schema, name, signature: signatureOf(table) });
      return table;
    },
  });
  return { plan, tables: isReusable ? tables : null };
}

/** `request` must decide all that `makePlan` does not ask of the environment. The plan must never be changed. */
export function cachedPlan<Plan>(
  catalog: Catalog,
  request: object,
  environment: SqlEnvironment,
  makePlan: (environment: SqlEnvironment) => Plan,
): Plan {
  const fingerprint = fingerprintOf(request);
  if (!fingerprint) return makePlan(environment);
  if (!caches.has(catalog)) caches.set(catalog, new LRUCache({ maxSize: MAX_REQUEST_BYTES }));
  const [cache, snapshot] = [caches.get(catalog)!, catalog.snapshot()];
  const isUnchanged = ({ schema, name, signature }: TableUse): boolean =>
    signatureOf(environment.findTable(schema, name)) === signature;
  const known = cache.get(fingerprint.key);
  if (known?.checkedAt.deref() === snapshot) return known.plan as Plan;
  const { plan, tables } = known?.tables.every(isUnchanged) ? known : planRecording(environment, makePlan);
  if (tables)
    cache.set(fingerprint.key, { plan, tables, checkedAt: new WeakRef(snapshot) }, { size: fingerprint.bytes });
  return plan as Plan;
}
