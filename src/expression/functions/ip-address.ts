import { invalidInput } from "../../core/errors.ts";
import type { ColumnType } from "../../core/types.ts";
import type { Value } from "../../core/values.ts";
import { fromBoolean } from "../conversion.ts";
import { apply1, preparedFrom, type FunctionTable, type ScalarFunction } from "./definition.ts";

/** A leading zero is refused, since some read it as octal. */
const IPV4 = /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4}$/;
const IPV6_DIGITS = 32;

function ipv4Of(value: Value): bigint | null {
  if (typeof value === "bigint") return value >= 0n && value <= 0xffff_ffffn ? value : null;
  if (typeof value !== "string" || !IPV4.test(value)) return null;
  return BigInt(value.split(".").reduce((address, part) => address * 256 + Number(part), 0));
}

function ipv6Of(value: Value): bigint | null {
  const [, address] = (typeof value === "string" && /^([\da-f:.]{2,45})(?:%[\w.:-]+)?$/i.exec(value)) || [];
  if (address === undefined || !URL.canParse(`http://[${address}]`)) return null;
  // A URL's host has the address in its shortest form: hexadecimal groups, with `::` for a run of zeros.
  const digitsOf = (side: string): string =>
    side.replace(/:?([\da-f]+)/g, (_, group: string) => group.padStart(4, "0"));
  const [head = "", tail = ""] = new URL(`http://[${address}]`).hostname.slice(1, -1).split("::").map(digitsOf);
  return BigInt(`0x${head}${tail.padStart(IPV6_DIGITS - head.length, "0")}`);
}

const dotted = (address: bigint): string => [24n, 16n, 8n, 0n].map((shift) => (address >> shift) & 255n).join(".");

function subnetMatch(addressOf: (value: Value) => bigint | null, bits: number, example: string): ScalarFunction {
  const subnetOf = (cidr: string): ((address: bigint) => boolean) => {
    const [, text = "", length = String(bits)] = /^([^/]*)(?:\/(\d{1,3}))?$/.exec(cidr) ?? [];
    const base = addressOf(text);
    if (base === null || Number(length) > bits)
      throw invalidInput(`${JSON.stringify(cidr)} is not a subnet, such as "${example}"`);
    const hostBits = BigInt(bits - Number(length));
    return (address) => address >> hostBits === base >> hostBits;
  };
  return {
    arity: [2, 2],
    bind: ([value, subnet]) => ({
      type: "LONG",
      // A null address is not in the subnet, rather than unknown.
      get: apply1(preparedFrom(subnet, subnetOf), (contains) => {
        const address = addressOf(value!.get());
        return fromBoolean(address !== null && contains(address));
      }),
    }),
  };
}

const ipv4Function = (type: ColumnType, finish: (address: bigint) => Value): ScalarFunction => ({
  arity: [1, 1],
  bind: ([value]) => ({ type, get: apply1(() => ipv4Of(value!.get()), finish) }),
});

export const IP_ADDRESS_FUNCTIONS: FunctionTable = {
  ipv4_match: subnetMatch(ipv4Of, 32, "192.168.0.0/16"),
  ipv6_match: subnetMatch(ipv6Of, 128, "2001:db8::/32"),
  ipv4_parse: ipv4Function("LONG", (address) => address),
  ipv4_stringify: ipv4Function("STRING", dotted),
};
