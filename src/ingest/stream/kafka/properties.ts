// A supervisor's `consumerProperties`, which Druid's specs write for the Java client, as librdkafka's settings. Only known
// properties pass, because others make librdkafka run programs or load libraries.
import { z } from "zod";
import { invalidInput } from "../../../core/errors.ts";
import { suggestion, validate } from "../../../core/validation.ts";
import { readOptions } from "../../spec/options.ts";

export type ClientSettings = Record<string, string>;

/** `variables` has, for each property whose value is in the environment, the name of its variable. */
export type ConsumerProperties = { values: Map<string, string>; variables: Map<string, string> };

type Property = { isSecret?: true; settings: (value: string, all: ReadonlyMap<string, string>) => ClientSettings };

const named = (name: string): Property => ({ settings: (value) => ({ [name]: value }) });
/** Letter case does not matter. */
const oneOf = (name: string, choices: string[]): Property => ({
  settings(value) {
    if (choices.some((choice) => choice.toLowerCase() === value.toLowerCase())) return { [name]: value };
    throw invalidInput(`${name}: expected one of ${choices.join(", ")}`);
  },
});
const secret = (property: Property): Property => ({ ...property, isSecret: true });
const sameNames = (...names: string[]) => Object.fromEntries(names.map((name) => [name, named(name)]));

/** These only tune the Java client. */
const IGNORED: Property = { settings: () => ({}) };

function jaasSettings(text: string): ClientSettings {
  const [username, password] = ["username", "password"].map((key) => {
    const quoted = new RegExp(`\\b${key}\\s*=\\s*(["'])((?:\\\\.|[^\\\\])*?)\\1`).exec(text)?.[2];
    if (quoted === undefined) throw invalidInput(`sasl.jaas.config: has no ${key} in quotes`);
    return quoted.replace(/\\(.)/g, "$1");
  });
  return { "sasl.username": username!, "sasl.password": password! };
}

function trustStore(path: string, all: ReadonlyMap<string, string>): ClientSettings {
  if (all.get("ssl.truststore.type")?.toUpperCase() === "PEM") return { "ssl.ca.location": path };
  throw invalidInput("ssl.truststore.location: Java's key stores cannot be read; give a PEM file as ssl.ca.location");
}

const keyStore = (path: string, all: ReadonlyMap<string, string>): ClientSettings =>
  all.get("ssl.keystore.type")?.toUpperCase() === "PEM"
    ? { "ssl.certificate.location": path, "ssl.key.location": path }
    : { "ssl.keystore.location": path };

function saslMechanism(value: string): ClientSettings {
  if (["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"].includes(value)) return { "sasl.mechanisms": value };
  throw invalidInput("sasl.mechanism: expected PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512");
}

const PROPERTIES: Record<string, Property> = {
  ...sameNames("bootstrap.servers", "client.id", "client.rack", "group.id"),
  ...sameNames("fetch.min.bytes", "fetch.max.bytes", "max.partition.fetch.bytes", "sasl.username"),
  ...sameNames("ssl.ca.location", "ssl.ca.pem", "ssl.certificate.location", "ssl.certificate.pem", "ssl.key.location"),
  "security.protocol": oneOf("security.protocol", ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]),
  "isolation.level": oneOf("isolation.level", ["read_committed", "read_uncommitted"]),
  "fetch.max.wait.ms": named("fetch.wait.max.ms"),
  "sasl.mechanism": { settings: saslMechanism },
  "sasl.password": secret(named("sasl.password")),
  "sasl.jaas.config": secret({ settings: jaasSettings }),
  "ssl.endpoint.identification.algorithm": {
    settings: (value) => ({ "ssl.endpoint.identification.algorithm": value.toLowerCase() || "none" }),
  },
  "ssl.truststore.location": { settings: trustStore },
  "ssl.truststore.certificates": named("ssl.ca.pem"),
  "ssl.keystore.location": { settings: keyStore },
  "ssl.keystore.certificate.chain": named("ssl.certificate.pem"),
  "ssl.keystore.key": secret(named("ssl.key.pem")),
  "ssl.keystore.password": secret(named("ssl.keystore.password")),
  "ssl.key.pem": secret(named("ssl.key.pem")),
  "ssl.key.password": secret(named("ssl.key.password")),
  ...Object.fromEntries(
    [
      "ssl.truststore.type",
      "ssl.keystore.type",
      "ssl.protocol",
      "ssl.enabled.protocols",
      "client.dns.lookup",
      "max.poll.records",
      "max.poll.interval.ms",
      "session.timeout.ms",
      "heartbeat.interval.ms",
      "request.timeout.ms",
      "metadata.max.age.ms",
      "receive.buffer.bytes",
      "auto.offset.reset",
      "enable.auto.commit",
    ].map((name) => [name, IGNORED]),
  ),
};

const PROVIDER = "druid.dynamic.config.provider";

/** A spec could otherwise have any of the daemon's variables sent, as a password, to a server of its choice. */
const variableName = z.string().regex(/^KAFKA_\w+$/, "the name of the variable must start with KAFKA_");

const providerSchema = z.strictObject({
  type: z.literal("environment"),
  variables: z.record(z.string(), variableName),
});

function settingsOf(values: ReadonlyMap<string, string>): ClientSettings {
  const settings = Array.from(values, ([name, value]) => PROPERTIES[name]!.settings(value, values));
  return Object.assign({}, ...settings) as ClientSettings;
}

/** Without a mechanism, librdkafka would choose Kerberos, for which it runs a program. */
function requireMechanism(values: ReadonlyMap<string, string>, isInEnvironment = false): void {
  if (/^sasl/i.test(values.get("security.protocol") ?? "") && !values.has("sasl.mechanism") && !isInEnvironment)
    throw invalidInput("security.protocol: SASL needs a sasl.mechanism of PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512");
}

export function parseConsumerProperties(input: unknown, path: string): ConsumerProperties {
  const { [PROVIDER]: provider } = readOptions(input, path, { [PROVIDER]: z.unknown().optional() }, { ignored: "any" });
  const variables = new Map(
    Object.entries(provider ? validate(providerSchema, provider, `${path}.${PROVIDER}`).variables : {}),
  );
  const given = Object.entries(input as object).filter(([name, value]) => name !== PROVIDER && value !== null);
  const remedy = (name: string) => `"${PROVIDER}": {"type": "environment", "variables": {"${name}": "KAFKA_SECRET"}}`;
  for (const name of [...given.map(([key]) => key), ...variables.keys()])
    if (!Object.hasOwn(PROPERTIES, name))
      throw invalidInput(
        `${path}: ${JSON.stringify(name)} is not supported${suggestion(name, Object.keys(PROPERTIES))}`,
      );
  const values = new Map<string, string>();
  for (const [name, value] of given) {
    if (PROPERTIES[name]!.isSecret)
      throw invalidInput(
        `${path}: ${name} is a secret, and specs are stored in the bucket. Put it in each node's environment, and write ${remedy(name)}`,
      );
    values.set(name, String(validate(z.union([z.string(), z.number(), z.boolean()]), value, `${path}.${name}`)));
  }
  if (!values.get("bootstrap.servers") && !variables.has("bootstrap.servers"))
    throw invalidInput(`${path}: needs bootstrap.servers`);
  requireMechanism(values, variables.has("sasl.mechanism"));
  // Refuses a bad value now, and not when a node first connects.
  settingsOf(values);
  return { values, variables };
}

/** Throws if a variable is not set. */
export function clientSettings({ values, variables }: ConsumerProperties, env: NodeJS.ProcessEnv): ClientSettings {
  const all = new Map(values);
  for (const [name, variable] of variables) {
    if (env[variable] === undefined) throw invalidInput(`${name}: the variable ${variable} is not set on this node`);
    all.set(name, env[variable]);
  }
  requireMechanism(all);
  return settingsOf(all);
}
