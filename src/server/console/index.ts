// The console's page, its files, and the routes that it reads.
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { fetchSettingsOf } from "../../config/settings.ts";
import { builtFile, packageVersion } from "../../core/package-files.ts";
import { sqlTables } from "../../execution/sql/tables.ts";
import { STREAM_HEAD_BYTES } from "../../ingest/job/guess.ts";
import type { Runtime } from "../../node/runtime.ts";
import { listRoutines } from "../../sql/functions/index.ts";
import { OPEN } from "../authentication.ts";
import { columnsOf, dataSourceRoutes } from "./data-sources.ts";
import { previewRoutes } from "./previews.ts";
import { queryLogRoutes, type QueryLog } from "./query-log.ts";

const FILE_TYPES = {
  "app.js": "text/javascript; charset=utf-8",
  "app.css": "text/css; charset=utf-8",
  "icon.svg": "image/svg+xml",
  "licenses.txt": "text/plain; charset=utf-8",
};

const FILE_HEADERS = {
  // A daemon that has been upgraded must not be driven by the old script.
  "Cache-Control": "no-cache",
  "X-Content-Type-Options": "nosniff",
  "Referrer-Policy": "no-referrer",
};

/** The editor writes a style sheet of its own, and so needs a nonce. Trusted types forbid making markup from any text. */
const policyWith = (nonce: string): string =>
  [
    "default-src 'none'",
    "script-src 'self'",
    `style-src 'self' 'nonce-${nonce}'`,
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; ");

/** What the console needs to know once. Like all under /console/, it may change with any release. */
export type ConsoleSetup = ReturnType<typeof setupFor>;

function setupFor({ user }: FastifyRequest, { config, services }: Runtime) {
  const { schemas, tableNames } = sqlTables(services.catalog, Date.now());
  return {
    version: packageVersion(),
    user: user?.name ?? null,
    mayWrite: user === null || user.role === "read-write",
    previewBytes: STREAM_HEAD_BYTES,
    cacheMaxBytes: config["cache.maxBytes"],
    fetchSettings: fetchSettingsOf(config),
    functions: listRoutines(),
    systemTables: schemas
      .filter((schema) => schema !== "druid")
      .flatMap((schema) =>
        tableNames(schema).map((name) => ({ schema, name, columns: columnsOf(services, schema, name) })),
      ),
  };
}

export function consoleRoutes(app: FastifyInstance, runtime: Runtime, log: QueryLog): void {
  // The page and its files hold no data, and have the form to sign in with.
  app.get("/", OPEN, async (_request, reply) => {
    const nonce = randomBytes(16).toString("base64");
    const page = await readFile(builtFile("console/index.html"), "utf8");
    reply.headers({ ...FILE_HEADERS, "Content-Security-Policy": policyWith(nonce) }).type("text/html; charset=utf-8");
    return Buffer.from(page.replace("{{nonce}}", nonce));
  });
  for (const [name, type] of Object.entries(FILE_TYPES)) {
    app.get(`/console/${name}`, OPEN, async (_request, reply) => {
      const content = await readFile(builtFile(`console/${name}`));
      reply.headers(FILE_HEADERS).type(type);
      return content;
    });
  }
  app.get("/console/setup", (request) => setupFor(request, runtime));
  queryLogRoutes(app, log);
  previewRoutes(app, runtime);
  dataSourceRoutes(app, runtime.services);
}
