import { Server as HttpsServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { fastify, type FastifyError, type FastifyInstance, type FastifyReply } from "fastify";
import { planReload, type Reload } from "../config/reload.ts";
import type { Config } from "../config/settings.ts";
import { asThawError, ERROR_KINDS, invalidInput, messageOf, resourceLimit, ThawError } from "../core/errors.ts";
import { stringifyJson } from "../core/json.ts";
import type { Runtime } from "../node/runtime.ts";
import { checkCaller, checkListenAddress, readCertificate } from "./access.ts";
import { accessOf, Authenticator, authorize } from "./authentication.ts";
import { MAX_BODY_MIB, SILENCE_MS } from "./body.ts";
import { clientJobRoutes } from "./client-jobs.ts";
import { consoleRoutes } from "./console/index.ts";
import { QueryLog } from "./console/query-log.ts";
import { coordinatorRoutes } from "./coordinator.ts";
import { prepareDrain } from "./drain.ts";
import { errorBody } from "./errors.ts";
import { useGzip } from "./gzip.ts";
import { metadataRoutes } from "./metadata.ts";
import { metricsRoute } from "./metrics.ts";
import { queryRoutes } from "./queries.ts";
import { applyRetentionPeriodically, ruleRoutes } from "./rules.ts";
import { streamRoutes } from "./streams.ts";
import { taskRoutes } from "./tasks.ts";
import { uploadRoute } from "./upload.ts";
import { lookupRoutes } from "./lookups.ts";

const MAX_PATH_PARAMETER_LENGTH = 4096;
const LAST_BYTES_MS = 5000;
const IDLE_SWEEP_MS = 50;

export type Server = Awaited<ReturnType<typeof startServer>>;

function translate(error: FastifyError | ThawError, bodyLimit = MAX_BODY_MIB * 2 ** 20): ThawError {
  if (error instanceof ThawError) return error;
  if (error.code === "FST_ERR_CTP_BODY_TOO_LARGE")
    return resourceLimit(`the request body is over the limit of ${bodyLimit / 2 ** 20} MiB`);
  return (error.statusCode ?? 500) < 500 ? invalidInput(error.message) : asThawError(error);
}

function sendError(reply: FastifyReply, error: ThawError): void {
  const isQuery = reply.request.method === "POST" && reply.request.url.startsWith("/druid/v2");
  reply.code(ERROR_KINDS[error.code].status).send(errorBody(error, isQuery));
}

function createApp(runtime: Runtime): FastifyInstance {
  const app = fastify({
    https: readCertificate(runtime.config) ?? null,
    trustProxy: runtime.config["server.trustedProxies"],
    connectionTimeout: SILENCE_MS,
    bodyLimit: MAX_BODY_MIB * 2 ** 20,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: MAX_PATH_PARAMETER_LENGTH },
    frameworkErrors: (error, _request, reply) => sendError(reply, translate(error)),
  });
  app.removeAllContentTypeParsers();
  useGzip(app);
  app.setReplySerializer(stringifyJson);

  // A client whose machine has gone would otherwise keep its upload or its query going.
  app.server.on("connection", (socket: Socket) => socket.setKeepAlive(true, SILENCE_MS));

  app.decorateRequest("user", null);
  let authenticator = new Authenticator([]);
  app.addHook("onRequest", async (request, reply) => {
    checkCaller(request.headers, runtime.config);
    // A reload that changes the users must also forget who has logged in.
    const users = runtime.config["server.users"];
    if (authenticator.users !== users) authenticator = new Authenticator(users);
    await authorize(request, reply, authenticator);
  });
  app.addHook("preHandler", async (request) => {
    // From here on, silence may be a long query's, or that of an upload which waits its turn.
    request.raw.socket.setTimeout(0);
    // For a client that must see what another process has only just committed.
    if (request.headers["cache-control"]?.includes("no-cache") && accessOf(request) !== "open")
      await runtime.services.catalog.refresh();
  });
  app.setErrorHandler((cause: FastifyError | ThawError, request, reply) => {
    const error = translate(cause, request.routeOptions.bodyLimit);
    const { logger } = runtime.services;
    const route = request.routeOptions.url;
    if (error.code === "internal" && error !== cause) logger.error({ err: cause, route }, "request failed");
    // A browser always tries without credentials first.
    else if (error.code === "forbidden" || (error.code === "unauthorized" && request.headers.authorization))
      logger.warn({ route, address: request.ip, cause: error.message }, "request refused");
    sendError(reply, error);
  });
  app.setNotFoundHandler(({ method, url }, reply) =>
    sendError(reply, new ThawError("notFound", `there is no route for ${method} ${url}`)),
  );

  metricsRoute(app, runtime);
  const queryLog = new QueryLog();
  queryRoutes(app, runtime, queryLog);
  consoleRoutes(app, runtime, queryLog);
  taskRoutes(app, runtime);
  uploadRoute(app, runtime);
  clientJobRoutes(app, runtime, queryLog);
  ruleRoutes(app, runtime);
  streamRoutes(app, runtime);
  lookupRoutes(app, runtime);
  metadataRoutes(app, runtime);
  coordinatorRoutes(app, runtime);
  return app;
}

function reload(app: FastifyInstance, runtime: Runtime, wanted: Config): Reload {
  const { config } = planReload(runtime.config, wanted);
  // A file that is read while it is being written may be empty, and must not open the daemon to everyone.
  if (config["server.users"].length === 0 && runtime.config["server.users"].length > 0)
    throw invalidInput("server.users: removing every user turns authentication off, which needs a restart");
  checkListenAddress(config);
  const certificate = readCertificate(config);
  if (certificate && app.server instanceof HttpsServer) app.server.setSecureContext(certificate);
  return runtime.reload(wanted);
}

async function stopListening(app: FastifyInstance): Promise<void> {
  // A keep-alive connection that was busy when closing began would otherwise stay open until the deadline.
  const sweep = setInterval(() => app.server.closeIdleConnections(), IDLE_SWEEP_MS);
  const deadline = setTimeout(() => app.server.closeAllConnections(), LAST_BYTES_MS);
  try {
    await app.close();
  } finally {
    clearInterval(sweep);
    clearTimeout(deadline);
  }
}

export async function startServer(runtime: Runtime) {
  checkListenAddress(runtime.config);
  const { "server.host": host, "server.port": port } = runtime.config;
  const app = createApp(runtime);
  const drain = prepareDrain(app, runtime);
  try {
    await app.listen({ host, port });
  } catch (cause) {
    const message = `cannot listen on server.host ${host}, server.port ${port}: ${messageOf(cause)}`;
    throw new ThawError("unavailable", message, { cause });
  }
  const bound = app.server.address() as AddressInfo;
  const address = bound.family === "IPv6" ? `[${bound.address}]` : bound.address;
  const closer = new AbortController();
  applyRetentionPeriodically(runtime, closer.signal);
  const url = (runtime.url = `${runtime.config["server.tls"] ? "https" : "http"}://${address}:${bound.port}`);
  return {
    url,
    /** Applies what needs no restart, and reads the certificate again. If it throws, nothing has changed. */
    reload: (wanted: Config) => reload(app, runtime, wanted),
    /** Refuses new queries and tasks, and resolves when those under way have ended. */
    drain,
    /** Stops listening, gives the requests in progress a few seconds, then drops them. The runtime stays open. */
    close() {
      closer.abort();
      return stopListening(app);
    },
  };
}
