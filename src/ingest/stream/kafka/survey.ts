// What the brokers have of a supervisor's topics, and where in each partition the supervisor starts.
import type { Catalog } from "../../../catalog/index.ts";
import { decideStart, positionOf, type SupervisorRecord } from "../../../catalog/supervisors.ts";
import type { KafkaClient, TopicPartition, Watermarks } from "./client.ts";
import type { SupervisorSpec } from "./spec.ts";

/** By `partitionName`. */
export type Survey = ReadonlyMap<string, TopicPartition & Watermarks>;

export const partitionName = ({ topic, partition }: TopicPartition): string => `${topic}:${partition}`;

/** A position under this name records that the supervisor has seen its topics. No topic's name has such a sign. */
const startMark = ({ stream }: SupervisorSpec): string => `=${stream}`;

export const isPartitionName = (name: string): boolean => !name.startsWith("=");

export async function takeSurvey(client: KafkaClient, spec: SupervisorSpec): Promise<Survey> {
  const survey = new Map<string, TopicPartition & Watermarks>();
  for (const partition of await client.partitions())
    if (spec.readsTopic(partition.topic))
      survey.set(partitionName(partition), { ...partition, ...(await client.watermarks(partition)) });
  return survey;
}

/**
 * Gives each partition a position. Only those that the supervisor first sees may start at their end: one that appears later
 * is read from its beginning, since all of its messages are new.
 */
export async function recordStarts(catalog: Catalog, record: SupervisorRecord, spec: SupervisorSpec, survey: Survey) {
  const mark = startMark(spec);
  if ([mark, ...survey.keys()].every((name) => positionOf(catalog.state(), record, name))) return;
  await catalog.amend((state) => {
    const skipsOld = !spec.useEarliestOffset && !positionOf(state, record, mark);
    const offsets = Array.from(survey, ([name, { low, high }]) => [name, skipsOld ? high : low] as const);
    return decideStart(state, record, new Map([[mark, 0], ...offsets]));
  });
}

/** Says what is wrong if the broker does not have the offset. */
export function missingOffset(name: string, offset: number, { low, high }: Watermarks): string | undefined {
  if (offset < low)
    return `the broker no longer has offset ${offset} of ${name}, whose earliest is ${low}, so messages were deleted before they were read`;
  return offset > high
    ? `the broker does not have offset ${offset} of ${name}, which ends at ${high}, so the topic was truncated or made again`
    : undefined;
}
