import type { Granularity } from "../core/granularity.ts";
import type { Interval } from "../core/interval.ts";
import type { ColumnSchema, OrderBy } from "../core/types.ts";
import type { Aggregator } from "../expression/aggregators/index.ts";
import type { Filter } from "../expression/ast.ts";
import type { VirtualColumn } from "../expression/virtual-columns.ts";
import type { QueryContext } from "./context.ts";

/**
 * Everything that an engine will ask of a segment. It decides which table is read, which bytes are fetched, and what
 * the holder's cursors can offer: a column that no field of the spec names cannot be read.
 */
export type CursorBuildSpec = {
  filter: Filter | null;
  interval: Interval;
  /** The stored columns that the engine reads itself; null for all. Inputs of the other fields need no mention. */
  physicalColumns: string[] | null;
  virtualColumns: VirtualColumn[];
  /** The table's types of the columns that are read and that some segments lack. */
  sparseColumns?: ColumnSchema[];
  /** Stored or virtual columns. */
  groupingColumns: string[];
  /** The time buckets that rows will be grouped by. */
  granularity: Granularity;
  /** Null unless the engine reads the rows only to aggregate them, which lets a projection stand in for them. */
  aggregators: Aggregator[] | null;
  /** A wish: the holder's `ordering` says what the cursors deliver. */
  preferredOrdering: OrderBy[];
  /** Set if no more rows than this are read: the first in `orderBy`, or in storage if that is empty. */
  firstRows?: { count: number; orderBy: OrderBy[] };
  /** Set to go on with a scan that was broken off. A fraction is a row within a block. */
  firstBlock?: number;
  queryContext: QueryContext;
};
