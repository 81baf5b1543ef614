// The tables that SQL can name. All come from the catalog, so a datasource has its schema however cold it is.
import type { Catalog } from "../../catalog/index.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import type { SqlTable } from "../../sql/plan-types.ts";
import { INFORMATION_SCHEMA, type SqlTables } from "./information-schema.ts";
import { sysServers, sysTasks, type NodeRows } from "./sys-node.ts";
import { sysSegments } from "./sys-segments.ts";
import { sysSupervisors } from "./sys-supervisors.ts";
import { LOOKUP_COLUMNS } from "../../expression/lookups.ts";

type Schema = { tableNames: () => string[]; findTable: (name: string) => SqlTable | undefined };

function dataSourceTable(catalog: Catalog, name: string): SqlTable | undefined {
  const columns = catalog
    .snapshot()
    .describe([name])
    .map((column) => (column.name === TIME_COLUMN ? { ...column, sqlType: "TIMESTAMP" as const } : column));
  if (columns.length === 0) return undefined;
  return { columns, rowCount: catalog.snapshot().rowCount(name) };
}

function lookupTable(catalog: Catalog, name: string): SqlTable | undefined {
  const record = catalog.snapshot().lookups.get(name);
  return record && { columns: LOOKUP_COLUMNS, rowCount: record.entries };
}

function inLowerCase(table: SqlTable): SqlTable {
  const columns = table.columns.map((column) => ({ ...column, name: column.name.toLowerCase() }));
  return { ...table, columns };
}

const fixedSchema = (tables: [name: string, make: () => SqlTable][]): Schema => ({
  tableNames: () => tables.map(([name]) => name),
  findTable: (wanted) => tables.find(([name]) => name === wanted)?.[1](),
});

const none = () => [];

export function sqlTables(catalog: Catalog, now: number, node: NodeRows = {}): SqlTables {
  const { supervisors = none, tasks = none, servers = none } = node;
  const information = Object.entries(INFORMATION_SCHEMA);
  const schemas = new Map<string, Schema>([
    ["druid", { tableNames: () => catalog.dataSources(), findTable: (name) => dataSourceTable(catalog, name) }],
    ["INFORMATION_SCHEMA", fixedSchema(information.map(([name, make]) => [name, () => make(tables)]))],
    [
      "lookup",
      { tableNames: () => [...catalog.snapshot().lookups.keys()], findTable: (name) => lookupTable(catalog, name) },
    ],
    [
      "sys",
      fixedSchema([
        ["segments", () => sysSegments(catalog, now)],
        ["servers", () => sysServers(servers)],
        ["supervisors", () => sysSupervisors(supervisors)],
        ["tasks", () => sysTasks(tasks)],
      ]),
    ],
    // Tools written for other databases, Cube among them, ask in lower case. This spelling is not listed.
    [
      "information_schema",
      fixedSchema(information.map(([name, make]) => [name.toLowerCase(), () => inLowerCase(make(tables))])),
    ],
  ]);
  const tables: SqlTables = {
    schemas: ["druid", "INFORMATION_SCHEMA", "lookup", "sys"],
    tableNames: (schema) => schemas.get(schema)?.tableNames() ?? [],
    findTable: (schema, name) => schemas.get(schema)?.findTable(name),
  };
  return tables;
}
