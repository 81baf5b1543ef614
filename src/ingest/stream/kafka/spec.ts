// Druid's Kafka supervisor spec. docs/streams.md describes every option.
import { RE2JS } from "re2js";
import { z } from "zod";
import { invalidInput, orFail, unsupported } from "../../../core/errors.ts";
import { stringifyJson } from "../../../core/json.ts";
import { parseInputFormat } from "../../input/formats.ts";
import { parseTuning, TASK_CONTEXT, type JobSpec } from "../../spec.ts";
import { dataSourceName, parseDataSchema } from "../../spec/data-schema.ts";
import { nonEmpty, readOptions, readType, unparsed } from "../../spec/options.ts";
import type { MessageFormat, TextFormat } from "./message-text.ts";
import { parseConsumerProperties } from "./properties.ts";

export type SupervisorSpec = ReturnType<typeof parseSupervisorSpec>;

const TEXT_FORMATS = { json: true, csv: true, tsv: true };

function parseTextFormat(input: unknown, path: string): TextFormat {
  readType(input, path, TEXT_FORMATS);
  const format = parseInputFormat(input, path) as TextFormat;
  if (format.encoding !== "auto" && format.encoding !== "utf-8") throw unsupported(`${path}.encoding: in a stream, it`);
  if (format.type === "json" && format.rowsPath !== undefined) throw unsupported(`${path}.rowsPath: in a stream, it`);
  if (format.type === "json") return format;
  if (format.columns === null || format.skipHeaderRows > 0)
    throw invalidInput(`${path}: a message has no header; give the columns`);
  if (format.numerals === "," || format.numerals === ".")
    throw unsupported(`${path}.decimalSeparator: in a stream, it`);
  return format;
}

function parseHeaderEncoding(input: unknown, path: string): string {
  const { encoding } = readOptions(input, path, { type: z.literal("string"), encoding: nonEmpty.default("UTF-8") });
  return orFail("invalidInput", `${path}.encoding`, () => new TextDecoder(encoding).encoding);
}

const ENVELOPE_OPTIONS = {
  valueFormat: unparsed,
  keyFormat: unparsed,
  headerFormat: unparsed,
  headerColumnPrefix: z.string().default("kafka.header."),
  keyColumnName: nonEmpty.default("kafka.key"),
  timestampColumnName: nonEmpty.default("kafka.timestamp"),
  topicColumnName: nonEmpty.default("kafka.topic"),
  partitionColumnName: nonEmpty.optional(),
  offsetColumnName: nonEmpty.optional(),
};

function parseMessageFormat(input: unknown, path: string): MessageFormat {
  if (readType(input, path, { ...TEXT_FORMATS, kafka: true }) !== "kafka")
    return { value: parseTextFormat(input, path), envelope: null };
  const { valueFormat, keyFormat, headerFormat, ...names } = readOptions(input, path, ENVELOPE_OPTIONS, {
    ignored: ["type"],
  });
  return {
    value: parseTextFormat(valueFormat, `${path}.valueFormat`),
    envelope: {
      ...names,
      keyFormat: keyFormat ? parseTextFormat(keyFormat, `${path}.keyFormat`) : null,
      headerEncoding: headerFormat ? parseHeaderEncoding(headerFormat, `${path}.headerFormat`) : null,
    },
  };
}

const IO_CONFIG = {
  topic: z
    .string()
    .regex(/^[\w.-]{1,249}$/, "expected the name of a topic")
    .optional(),
  topicPattern: nonEmpty.optional(),
  inputFormat: unparsed,
  consumerProperties: unparsed,
  useEarliestOffset: z.boolean().default(false),
};

const IO_CONFIG_OTHERS = {
  ignored: [
    "type",
    "stream",
    "replicas",
    "taskCount",
    "taskDuration",
    "stopTaskCount",
    "startDelay",
    "period",
    "completionTimeout",
    "pollTimeout",
    "autoScalerConfig",
    "idleConfig",
    "lagAggregator",
    "emitTimeLagMetrics",
    "useEarliestSequenceNumber",
    "configOverrides",
    "multiTopic",
  ],
  refused: ["lateMessageRejectionPeriod", "lateMessageRejectionStartDateTime", "earlyMessageRejectionPeriod"],
};

function topicMatcher(pattern: string, path: string): (topic: string) => boolean {
  const regex = orFail("invalidInput", path, () => RE2JS.compile(pattern));
  // Kafka's own topics start with two underscores, and `.*` does not mean them.
  return (topic) => !topic.startsWith("__") && regex.matches(topic);
}

function parseIoConfig(input: unknown, path: string) {
  const { topic, topicPattern, ...options } = readOptions(input, path, IO_CONFIG, IO_CONFIG_OTHERS);
  if ((topic === undefined) === (topicPattern === undefined))
    throw invalidInput(`${path}: needs either topic or topicPattern`);
  return {
    /** Undefined with a pattern. */
    topic,
    /** The topic or the pattern. */
    stream: (topic ?? topicPattern)!,
    readsTopic: topicPattern ? topicMatcher(topicPattern, `${path}.topicPattern`) : (name: string) => name === topic,
    useEarliestOffset: options.useEarliestOffset,
    properties: parseConsumerProperties(options.consumerProperties, `${path}.consumerProperties`),
    messageFormat: parseMessageFormat(options.inputFormat, `${path}.inputFormat`),
  };
}

const PARTS = { dataSchema: unparsed, ioConfig: unparsed, tuningConfig: unparsed };

export function parseSupervisorSpec(input: unknown) {
  readType(input, "", { kafka: true });
  const fields = {
    id: dataSourceName.optional(),
    suspended: z.boolean().default(false),
    spec: unparsed,
    context: unparsed,
  };
  const { id, suspended, spec = input, context } = readOptions(input, "", fields, { ignored: "any" });
  // Older specs have their parts at the top level.
  const parts = readOptions(spec, "spec", PARTS, { ignored: "any" });
  const schema = parseDataSchema(parts.dataSchema, "spec.dataSchema");
  const io = parseIoConfig(parts.ioConfig, "spec.ioConfig");
  const tuningConfig = parts.tuningConfig ?? {};
  readOptions(tuningConfig, "spec.tuningConfig", {}, { ignored: "any", refused: ["resetOffsetAutomatically"] });
  const { storeEmptyColumns, allowTypeChanges } = readOptions(context ?? {}, "context", TASK_CONTEXT, {
    ignored: "any",
  });
  const jobSpec: JobSpec = {
    ...schema,
    ...parseTuning(tuningConfig, "spec.tuningConfig"),
    format: io.messageFormat.value,
    folderColumns: [],
    storeEmptyColumns,
    whenEmpty: "succeed",
  };
  const name = id ?? schema.dataSource;
  /** What the log keeps. It has no secret, since `consumerProperties` refuses them. */
  const json = stringifyJson({ type: "kafka", id: name, spec: parts, context });
  return { id: name, isSuspended: suspended, json, jobSpec, allowTypeChanges, ...io };
}
