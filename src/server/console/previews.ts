// What the console shows before it changes anything. None of this is a job, so none of it fills the history of jobs.
import type { FastifyInstance, FastifyReply } from "fastify";
import { z } from "zod";
import { validate } from "../../core/validation.ts";
import { guessTask, type GuessedTask } from "../../ingest/job/guess.ts";
import { parseMaintenance, runMaintenance } from "../../maintenance/index.ts";
import type { Runtime } from "../../node/runtime.ts";
import { jsonBody } from "../body.ts";
import { bodyOf, fieldsOf, leaveBodiesUnread } from "../upload.ts";

export type FilePreview = Pick<GuessedTask, "schema" | "notes" | "firstRows"> & { dataSource: string };

const previewed = z.looseObject({ type: z.enum(["drop", "compact", "restore", "history"]) });

function whileAwaited(reply: FastifyReply): AbortSignal {
  const stopper = new AbortController();
  reply.raw.once("close", () => stopper.abort());
  return stopper.signal;
}

export function previewRoutes(app: FastifyInstance, { services }: Runtime): void {
  app.post("/console/dry-run", (request, reply) => {
    const task = parseMaintenance({ ...validate(previewed, jsonBody(request), ""), dryRun: true });
    return runMaintenance(services, task, {
      signal: whileAwaited(reply),
      threads: 1,
      allowedPaths: [],
      onProgress() {},
    });
  });

  void app.register(async (scope) => {
    leaveBodiesUnread(scope);
    // It takes the parameters of /thaw/v1/ingest, and the start of a file, or the whole of a Parquet file.
    scope.post<{ Querystring: Record<string, unknown> }>("/console/file-preview", async ({ query, raw }, reply) => {
      try {
        const request = { ...fieldsOf(query), stream: bodyOf(raw) };
        const guessed = await guessTask(services, request, { signal: whileAwaited(reply), allowedPaths: [] });
        await guessed.cleanUp();
        const { spec, schema, notes, firstRows } = guessed;
        return { dataSource: spec.dataSource, schema, notes, firstRows } satisfies FilePreview;
      } finally {
        raw.resume();
      }
    });
  });
}
