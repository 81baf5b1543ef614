// The options of an ingestion without a spec, as a form. Each is a parameter of /thaw/v1/ingest, and empty means found.
import { useState } from "preact/hooks";
import { Field, Select, TextInput } from "../widgets.tsx";

export type Options = Record<string, string>;

type Option = { label: string; choices?: [value: string, label: string][]; example?: string };

const same = (...values: string[]): [string, string][] => values.map((value) => [value, value]);

const OPTIONS: Record<string, Option> = {
  timeColumn: { label: "Time column", example: "Automatic" },
  dateOrder: {
    label: "Date order",
    choices: [
      ["dmy", "dmy: day first"],
      ["mdy", "mdy: month first"],
      ["ymd", "ymd: year first"],
    ],
  },
  timeFormat: { label: "Time format", example: "millis, or dd.MM.yyyy" },
  timeZone: { label: "Time zone", example: "UTC, or Europe/Berlin" },
  defaultTime: { label: "Time of rows without one", example: "2025-01-01" },
  decimalSeparator: {
    label: "Decimal separator",
    choices: [
      [".", "Point"],
      [",", "Comma"],
    ],
  },
  format: { label: "Format", choices: same("csv", "tsv", "json", "parquet") },
  encoding: { label: "Encoding", example: "utf-8, or windows-1252" },
  delimiter: { label: "Delimiter", example: "; or tab" },
  escape: { label: "Escape before a quote", choices: same('"', "\\") },
  skipHeaderRows: { label: "Lines above the header" },
  columns: { label: "Names, if there is no header", example: "time, country" },
  nullValues: { label: "Texts that mean null", example: "n/a, -" },
  allowShortRows: { label: "Short rows", choices: [["true", "Fill with nulls"]] },
  rowsPath: { label: "Array of rows in JSON", example: "data.items" },
  maxParseExceptions: { label: "Bad rows to leave out", example: "0" },
  segmentGranularity: { label: "Time chunks", choices: same("hour", "day", "month", "year") },
  interval: { label: "Interval to replace", example: "2025-01-06/P1D" },
  allowTypeChanges: { label: "Type changes", choices: [["true", "Allow"]] },
};

const LISTS = ["columns", "nullValues"];

export const parametersOf = (options: Options): Options =>
  Object.fromEntries(
    Object.entries(options)
      .filter(([, text]) => text !== "")
      .map(([name, text]) => [
        name,
        LISTS.includes(name) ? JSON.stringify(text.split(",").map((item) => item.trim())) : text,
      ]),
  );

/** A plain word names an option only where a message would put one. Quoted text is the user's own. */
const namedIn = (message: string, name: string): boolean =>
  new RegExp(/[A-Z]/.test(name) ? `\\b${name}\\b` : `^${name}:|\\b(set|with|see|or) ${name}\\b`, "m").test(
    message.replace(/"[^"]*"/g, ""),
  );

/** The daemon's messages name options as its API does. */
export const inLabels = (message: string): string =>
  message.replace(/"[^"]*"|\b[a-z]+[A-Z]\w*\b/g, (word) =>
    Object.hasOwn(OPTIONS, word) ? `“${OPTIONS[word]!.label}”` : word,
  );

type Props = {
  options: Options;
  /** The options that this names are marked, and brought into view. */
  problem: string;
  onChange: (name: string, value: string) => void;
};

export function OptionFields({ options, problem, onChange }: Props) {
  const [shown] = useState(() => new Set(["timeColumn", "timeZone"]));
  const names = Object.keys(OPTIONS);
  // An option that has come into view stays there, so that it does not move away while it is being typed in.
  for (const name of names) if (namedIn(problem, name)) shown.add(name);
  function field(name: string) {
    const { label, choices, example } = OPTIONS[name]!;
    const editing = { value: options[name] ?? "", onChange: (value: string) => onChange(name, value) };
    return (
      <Field key={name} label={label} isMarked={namedIn(problem, name)}>
        {choices ? (
          <Select {...editing} options={[["", "Automatic"], ...choices]} />
        ) : (
          <TextInput {...editing} placeholder={example} />
        )}
      </Field>
    );
  }
  return (
    <>
      <div class="fields">{[...shown].map(field)}</div>
      <details>
        <summary>More options</summary>
        <div class="fields">{names.filter((name) => !shown.has(name)).map(field)}</div>
      </details>
    </>
  );
}
