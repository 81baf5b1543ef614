// `thaw stream`: Kafka supervisors. A daemon runs them, and this command changes what the log says of them.
import type { Command } from "commander";
import { formatCount } from "../core/amounts.ts";
import { invalidInput } from "../core/errors.ts";
import { stringifyJson } from "../core/json.ts";
import type { SupervisorDescription, SupervisorService } from "../node/supervisors.ts";
import { withBackend } from "./backend.ts";
import { appendTo, clientCommand, JSON_ARGUMENT, readJson, type Flags } from "./flags.ts";
import { printLines, tableLines, writeOutput } from "./terminal.ts";

const EXAMPLE = `
A daemon runs the supervisors that its bucket has:
  thaw serve &
  thaw stream start clicks.json --url http://127.0.0.1:8888
  thaw stream status clicks --url http://127.0.0.1:8888`;

const NEEDS_DAEMON =
  "Only a daemon runs supervisors and knows their lag. Start one with thaw serve, and ask it with --url.";

const columns = (texts: string[], numbers: string[]) => [
  ...texts.map((name) => ({ name })),
  ...numbers.map((name) => ({ name, isNumeric: true })),
];

const countOrBlank = (count: number | null | undefined): string =>
  typeof count === "number" ? formatCount(count) : "";

const listing = (all: SupervisorDescription[]): string[] =>
  tableLines(
    columns(["id", "datasource", "topic", "state"], ["lag", "rows", "rejected"]),
    all.map(({ id, dataSource, stream, detailedState, aggregateLag, rowStats }) => [
      id,
      dataSource,
      stream,
      detailedState,
      ...[aggregateLag, rowStats.processed, rowStats.unparseable].map(countOrBlank),
    ]),
  );

function details(own: SupervisorDescription): string[] {
  const { currentOffsets, latestOffsets, minimumLag, recentErrors, healthy } = own;
  const partitions = Object.entries(currentOffsets).map(([name, offset]) => [
    name,
    ...[offset, latestOffsets[name], minimumLag[name]].map(countOrBlank),
  ]);
  const error = healthy ? undefined : recentErrors.at(-1)?.message;
  const table = tableLines(columns(["partition"], ["offset", "latest", "lag"]), partitions);
  return [...listing([own]), ...(partitions.length > 0 ? ["", ...table] : []), ...(error ? ["", error] : [])];
}

function offsetsOf(assignments: string[]): object {
  const entries = assignments.map((assignment) => {
    const [, partition, offset] = /^(.+)=(\d+)$/.exec(assignment) ?? [];
    if (partition === undefined) throw invalidInput("--offset: expected PARTITION=OFFSET, such as 0=1500");
    return [partition, Number(offset)];
  });
  return { partitions: { partitionOffsetMap: Object.fromEntries(entries) as object } };
}

const withSupervisors = (flags: Flags, work: (supervisors: SupervisorService) => Promise<void>) =>
  withBackend(flags, ({ supervisors }) => work(supervisors));

const printNote = (flags: Flags, lines: string[]) =>
  printLines(flags.url === undefined ? [...lines, "", NEEDS_DAEMON] : lines);

export function addStreamCommand(program: Command): void {
  const stream = program
    .command("stream")
    .description("ingest from Kafka, with Druid's supervisor spec")
    .addHelpText("after", EXAMPLE);
  const named = (name: string, description: string) =>
    clientCommand(stream, name).description(description).argument("<id>", "a supervisor's id");

  clientCommand(stream, "start")
    .description("create a supervisor, or replace its spec")
    .argument("<spec>", JSON_ARGUMENT)
    .action(async (argument: string, flags: Flags) => {
      const spec = await readJson(argument);
      await withSupervisors(flags, async (supervisors) =>
        printNote(flags, [`Saved the supervisor ${JSON.stringify(await supervisors.submit(spec))}.`]),
      );
    });

  clientCommand(stream, "status")
    .description("list the supervisors, or show one with its partitions")
    .argument("[id]", "a supervisor's id")
    .option("--json", "print JSON")
    .action((id: string | undefined, flags: Flags) =>
      withSupervisors(flags, async (supervisors) => {
        const found = await (id === undefined ? supervisors.list() : supervisors.get(id));
        if (flags.json) return writeOutput(`${stringifyJson(found)}\n`);
        return printNote(flags, Array.isArray(found) ? listing(found) : details(found));
      }),
    );

  const changes: [
    name: string,
    description: string,
    done: string,
    (to: SupervisorService, id: string) => Promise<void>,
  ][] = [
    ["suspend", "stop reading until it is resumed", "Suspended", (to, id) => to.setSuspended(id, true)],
    ["resume", "go on from where it stopped", "Resumed", (to, id) => to.setSuspended(id, false)],
    ["terminate", "remove a supervisor; its rows and offsets stay", "Terminated", (to, id) => to.terminate(id)],
  ];
  for (const [name, description, done, change] of changes)
    named(name, description).action((id: string, flags: Flags) =>
      withSupervisors(flags, (to) => change(to, id).then(() => printLines([`${done} ${JSON.stringify(id)}.`]))),
    );

  named("reset", "move a supervisor's offsets, which skips messages or reads them again")
    .option("--offset <partition=offset>", "where one partition goes on; repeatable", appendTo)
    .option("--all", "forget every offset, and start as a new supervisor would")
    .action(async (id: string, flags: Flags & { offset?: string[]; all?: true }) => {
      if (!flags.offset === !flags.all) throw invalidInput("give either --offset or --all");
      const offsets = flags.offset && offsetsOf(flags.offset);
      await withSupervisors(flags, (to) =>
        to.reset(id, offsets).then(() => printLines([`Reset ${JSON.stringify(id)}.`])),
      );
    });

  clientCommand(stream, "rejected")
    .description("print the latest messages that could not be ingested, as JSON lines")
    .argument("<datasource>")
    .action((dataSource: string, flags: Flags) =>
      withSupervisors(flags, async (from) => printLines((await from.rejected(dataSource)).map(stringifyJson))),
    );
}
