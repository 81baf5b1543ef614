// Supervisor specs. Nothing here needs the Kafka client.
import { expect, test } from "vitest";
import { clientSettings } from "../../src/ingest/stream/kafka/properties.ts";
import { parseSupervisorSpec } from "../../src/ingest/stream/kafka/spec.ts";
import { supervisorSpec } from "../support/supervisors.ts";

const specWith = (parts: Parameters<typeof supervisorSpec>[2]) => supervisorSpec("clicks", "broker:9092", parts);
const fromEnvironment = (variables: object) => ({
  "druid.dynamic.config.provider": { type: "environment", variables },
});

test.each([
  [{ properties: { "sasl.password": "hunter2" } }, /sasl.password is a secret/],
  [{ properties: { "sasl.jaas.config": 'x password="hunter2"' } }, /sasl.jaas.config is a secret/],
  [{ properties: { "ssl.truststore.password": "hunter2" } }, /"ssl.truststore.password" is not supported/],
  [{ properties: { "plugin.library.paths": "x" } }, /"plugin.library.paths" is not supported/],
  [{ properties: fromEnvironment({ "sasl.password": "AWS_SECRET_ACCESS_KEY" }) }, /must start with KAFKA_/],
  [{ properties: { "ssl.truststore.location": "/trust.jks" } }, /give a PEM file/],
  [{ properties: { "security.protocol": "TLS" } }, /security.protocol: expected one of PLAINTEXT, SSL/],
  [{ properties: { "security.protocol": "SASL_SSL" } }, /SASL needs a sasl.mechanism/],
  [{ properties: { "isolation.level": "committed" } }, /isolation.level: expected one of read_committed/],
  [{ properties: { "bootstrap.servers": null } }, /needs bootstrap.servers/],
  [{ ioConfig: { topicPattern: "a.*" } }, /either topic or topicPattern/],
  [{ ioConfig: { topic: null, topicPattern: "(" } }, /topicPattern/],
  [{ ioConfig: { useEarliestOfset: true } }, /unknown option.*useEarliestOffset/],
  [{ ioConfig: { lateMessageRejectionPeriod: "PT1H" } }, /lateMessageRejectionPeriod is not supported/],
  [
    { ioConfig: { inputFormat: { type: "avro_stream" } } },
    /"avro_stream" is not supported; the choices are json, csv, tsv, kafka/,
  ],
  [{ ioConfig: { inputFormat: { type: "csv", findColumnsFromHeader: true } } }, /give the columns/],
])("refuses %j", (parts, message) => {
  expect(() => parseSupervisorSpec(specWith(parts))).toThrow(message);
  expect(() => parseSupervisorSpec(specWith(parts))).not.toThrow(/hunter2/);
});

test("Java's properties become librdkafka's, with the secrets of the node's environment", () => {
  const properties = {
    "sasl.mechanism": "SCRAM-SHA-512",
    "max.poll.records": 500,
    "ssl.endpoint.identification.algorithm": "",
    ...fromEnvironment({ "sasl.jaas.config": "KAFKA_JAAS" }),
  };
  const spec = parseSupervisorSpec(specWith({ properties }));
  expect(clientSettings(spec.properties, { KAFKA_JAAS: `Module required username='ann' password="a b";` })).toEqual({
    "bootstrap.servers": "broker:9092",
    "sasl.mechanisms": "SCRAM-SHA-512",
    "ssl.endpoint.identification.algorithm": "none",
    "sasl.username": "ann",
    "sasl.password": "a b",
  });
  expect(() => clientSettings(spec.properties, {})).toThrow(/KAFKA_JAAS is not set/);
});

test("a spec with its parts at the top level is stored as any other, and parses again", () => {
  const { spec } = specWith({});
  const { json } = parseSupervisorSpec({ type: "kafka", ...spec });
  expect(JSON.parse(json)).toEqual({ type: "kafka", id: "clicks", spec });
  expect(parseSupervisorSpec(JSON.parse(json)).json).toBe(json);
});
