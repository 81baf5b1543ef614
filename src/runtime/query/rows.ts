// A query's result as batches, and its datasource as pieces. Each needs the other, since an inner query's result is
// what the outer one reads.
import { unsupported } from "../../core/errors.ts";
import { asScanned } from "../../engine/aggregation/encode.ts";
import type { EncodedRows } from "../../engine/engine.ts";
import type { ScannedRows } from "../../engine/scan/encode.ts";
import type { EarlyEncoding } from "../../engine/shard.ts";
import { kernelOperation } from "../../query/aggregators/index.ts";
import type { DataSource, NativeQuery } from "../../query/model.ts";
import { finishQuery, toActorQuery, unfinalizedNames } from "./aggregate.ts";
import type { Execution } from "./execution.ts";
import { storeResult } from "./inner-result.ts";
import { scannedRows, withColumns } from "./scan.ts";
import { tablePieces, temporaryPieces, withRows, type QueryPiece } from "./source.ts";

/** The final rows of a scan, timeseries, topN or groupBy, unless `encoding` has made bytes of them. */
export async function* resultChunks(
  execution: Execution,
  inner: NativeQuery,
  encoding: EarlyEncoding,
): AsyncGenerator<ScannedRows | EncodedRows> {
  const pieces = await piecesOf(execution, inner);
  if (inner.queryType === "scan") return yield* scannedRows(execution, withColumns(inner, pieces), pieces);
  if (inner.queryType !== "timeseries" && inner.queryType !== "topN" && inner.queryType !== "groupBy") {
    throw unsupported(`dataSource: an inner query of type ${inner.queryType}`);
  }
  const query = toActorQuery(execution, { ...inner, context: { ...inner.context, grandTotal: false } }, pieces);
  for await (const chunk of finishQuery(execution, query, pieces, { unfinalized: unfinalizedNames(inner), encoding })) {
    if (chunk instanceof Uint8Array) yield chunk;
    else if (chunk.batch.rows > 0) yield asScanned(chunk);
  }
}

export const resultRows = (execution: Execution, inner: NativeQuery): AsyncGenerator<ScannedRows> =>
  resultChunks(execution, inner, null) as AsyncGenerator<ScannedRows>;

/** Only the aggregators that make lists can tell in what order their rows came. */
const ignoresOrder = (outer: NativeQuery): boolean =>
  "aggregators" in outer && outer.aggregators.every((each) => kernelOperation(each) || each.type === "distinctCount");

function innerPieces(execution: Execution, inner: NativeQuery, outer: NativeQuery): Promise<QueryPiece[]> {
  const isWhole = inner.queryType === "groupBy" && inner.offset === 0 && inner.limit === Infinity;
  const rows = resultRows(execution, isWhole && ignoresOrder(outer) ? { ...inner, isUnordered: true } : inner);
  return storeResult(execution, inner, rows, outer.intervals);
}

/** Every table is looked up before anything is awaited, so a query sees one snapshot however it is nested. */
async function resolve(execution: Execution, source: DataSource, query: NativeQuery): Promise<QueryPiece[]> {
  switch (source.type) {
    case "table":
      return tablePieces(execution, source.name, query.intervals);
    case "inline":
      return temporaryPieces(execution, { columns: source.columns, rows: source.rows }, query.intervals);
    case "query":
      return innerPieces(execution, source.query, query);
    case "union":
      return (
        await Promise.all(source.dataSources.map((member) => execution.track(resolve(execution, member, query))))
      ).flat();
  }
}

export async function piecesOf(execution: Execution, query: NativeQuery): Promise<QueryPiece[]> {
  const pieces = await resolve(execution, query.dataSource, query);
  execution.advanceProgress(0, withRows(pieces).length);
  return pieces;
}
