import type { Command } from "commander";
import { DEFAULT_RULES, type Rule } from "../catalog/rules.ts";
import { counted } from "../core/amounts.ts";
import { stringifyJson } from "../core/json.ts";
import { withBackend, type Backend } from "./backend.ts";
import { clientCommand, JSON_ARGUMENT, readJson, type Flags } from "./flags.ts";
import { segmentsText } from "./tasks/reports.ts";
import { printLines, writeOutput } from "./terminal.ts";

const EXAMPLE = `
Keep a week in the cache, and drop what is over a year old:
  thaw rules clicks '[{"type": "loadByPeriod", "period": "P1W"}, {"type": "dropBeforeByPeriod", "period": "P1Y"}]'`;

/** JSON with a rule on each line, which can be edited and set again. */
const listText = (rules: readonly Rule[], indent = ""): string =>
  rules.length === 0 ? "[]" : `[\n${rules.map((rule) => `${indent}  ${stringifyJson(rule)}`).join(",\n")}\n${indent}]`;

async function showRules(backend: Backend, dataSource: string | undefined): Promise<void> {
  const all = Object.entries(await backend.rules());
  if (dataSource !== undefined) return writeOutput(`${listText(new Map(all).get(dataSource) ?? [])}\n`);
  const entries = all.map(([name, rules]) => `  ${JSON.stringify(name)}: ${listText(rules, "  ")}`);
  return writeOutput(`{\n${entries.join(",\n")}\n}\n`);
}

async function setRules(backend: Backend, dataSource: string, rules: unknown): Promise<void> {
  const { dropped } = await backend.setRules(dataSource, rules, {});
  await printLines([
    `Set ${counted((rules as unknown[]).length, "rule")} for ${JSON.stringify(dataSource)}.`,
    ...dropped.map(
      (drop) => `Dropped from ${JSON.stringify(drop.dataSource)} in commit ${drop.version}: ${segmentsText(drop)}.`,
    ),
  ]);
}

/** Without new rules, it tells what those in force would drop now. */
async function previewRules(backend: Backend, dataSource: string, given: unknown): Promise<void> {
  const rules = given === undefined ? (new Map(Object.entries(await backend.rules())).get(dataSource) ?? []) : given;
  const { dropped } = await backend.setRules(dataSource, rules, { dryRun: true });
  const lines = dropped.map((drop) => `Would drop from ${JSON.stringify(drop.dataSource)}: ${segmentsText(drop)}.`);
  await printLines(lines.length > 0 ? lines : ["The rules would drop nothing now."]);
}

export function addRulesCommand(program: Command): void {
  clientCommand(program, "rules")
    .description("show or set Druid's load and drop rules")
    .argument("[datasource]", "a datasource, or _default for the rules that follow each one's own")
    .argument("[rules]", `the list to set: ${JSON_ARGUMENT}`)
    .option("--dry-run", "show what the rules would drop now, and write nothing")
    .addHelpText("after", EXAMPLE)
    .action(async (dataSource: string | undefined, argument: string | undefined, flags: Flags) => {
      const rules = argument === undefined ? undefined : await readJson(argument);
      await withBackend(flags, (backend) => {
        if (flags.dryRun) return previewRules(backend, dataSource ?? DEFAULT_RULES, rules);
        return rules === undefined ? showRules(backend, dataSource) : setRules(backend, dataSource!, rules);
      });
    });
}
