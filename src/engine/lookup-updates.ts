// Checks and sorts the new entries of lookups. A million take seconds, so a daemon leaves its requests to an actor.
import { isUtf8 } from "node:buffer";
import { z } from "zod";
import { asBuffer, encodeValues, type Dictionary } from "../core/batch.ts";
import { invalidInput, resourceLimit } from "../core/errors.ts";
import { isObject, readObject, readType } from "../core/json-fields.ts";
import { parseJson } from "../core/json.ts";
import { fieldPath, validate } from "../core/validation.ts";
import { orElse, text } from "../expression/filters/fields.ts";

/** A lookup's object: two dictionaries, and for each key the id of its value. Numbers are 32 bits wide. */
export type StoredEntries = Record<"keys" | "values", { offsets: Uint8Array; bytes: Uint8Array }> & { ids: Uint8Array };

export type LookupUpdate = { name: string; entries: StoredEntries; tier?: string; version: string | null };

const MAX_ENTRIES = 2_000_000;
const MAX_TEXT_MIB = 64;

const FACTORIES = {
  what: "lookup type",
  known: ["map"],
  refused: ["cachedNamespace", "kafka", "loadingLookup", "pollingLookup", "druidSegment"],
};

/** Druid reads any scalar as text. An entry whose value is null acts as none, so it is left out. */
function textsOf(name: string, map: unknown): { keys: string[]; values: string[] } {
  const subject = `lookup ${JSON.stringify(name)}`;
  if (!isObject(map)) throw invalidInput(`${subject}: expected an object of keys and values`);
  const keys = Object.keys(map).filter((key) => map[key] !== null && map[key] !== undefined);
  if (keys.length > MAX_ENTRIES)
    throw resourceLimit(`${subject} has more than the limit of ${MAX_ENTRIES} entries; ingest it as a table, and join`);
  let bytes = 0;
  const values = keys.map((key) => {
    const value = map[key];
    if (!["string", "number", "bigint", "boolean"].includes(typeof value) || !key.isWellFormed())
      throw invalidInput(`${subject}: the key ${JSON.stringify(key)} and its value must both be text`);
    bytes += Buffer.byteLength(key) + Buffer.byteLength(String(value));
    return String(value);
  });
  if (bytes > MAX_TEXT_MIB * 2 ** 20)
    throw resourceLimit(`${subject} has more than the limit of ${MAX_TEXT_MIB} MiB; ingest it as a table, and join`);
  return { keys, values };
}

const storedDictionary = ({ offsets, bytes }: Dictionary) => ({ offsets: asBuffer(offsets), bytes });

/** `map` is an object of keys and values. */
export function lookupUpdate(name: string, map: unknown): LookupUpdate {
  const texts = textsOf(name, map);
  const [keys, values] = [encodeValues(texts.keys, "text"), encodeValues(texts.values, "text")];
  const ids = new Uint32Array(keys.ids.length + 1);
  keys.ids.forEach((id, row) => (ids[id] = values.ids[row]!));
  const entries = {
    keys: storedDictionary(keys.dictionary),
    values: storedDictionary(values.dictionary),
    ids: asBuffer(ids),
  };
  return { name, entries, version: null };
}

export function parseUpdate(input: unknown, tier: string, name: string, path: string): LookupUpdate {
  const [json, at] = [readObject(input, path), fieldPath(path, ["lookupExtractorFactory"])];
  const factory = readObject(json.lookupExtractorFactory, at);
  readType(factory, at, FACTORIES);
  const { version } = validate(z.object({ version: orElse(text, null) }), json, path);
  return { ...lookupUpdate(name, factory.map), tier, version };
}

const parseBulk = (input: unknown): LookupUpdate[] =>
  Object.entries(readObject(input, "")).flatMap(([tier, lookups]) =>
    Object.entries(readObject(lookups, tier)).map(([name, spec]) => parseUpdate(spec, tier, name, `${tier}.${name}`)),
  );

/** The body is Druid's spec if its route has a tier, a bare map if it has only a name, and otherwise specs by tier. */
export function lookupUpdates({ body, tier, name }: { body: Uint8Array; tier?: string; name?: string }) {
  if (body.length === 0 || !isUtf8(body)) throw invalidInput("the request needs a body of JSON in UTF-8");
  const json = parseJson(new TextDecoder().decode(body));
  if (name === undefined) return { updates: parseBulk(json) };
  return { updates: [tier === undefined ? lookupUpdate(name, json) : parseUpdate(json, tier, name, "")] };
}
