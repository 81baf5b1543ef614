import { BlockList, isIPv4, isIPv6 } from "node:net";
import { invalidInput } from "../../core/errors.ts";
import type { ColumnType } from "../../core/types.ts";
import type { Value } from "../../core/values.ts";
import { fromBoolean } from "../conversion.ts";
import { apply1, preparedFrom, type FunctionTable, type ScalarFunction } from "./definition.ts";

function ipv4Of(value: Value): bigint | null {
  if (typeof value === "bigint") return value >= 0n && value <= 0xffff_ffffn ? value : null;
  if (typeof value !== "string" || !isIPv4(value)) return null;
  return BigInt(value.split(".").reduce((address, part) => address * 256 + Number(part), 0));
}

const dotted = (address: bigint): string => [24n, 16n, 8n, 0n].map((shift) => (address >> shift) & 255n).join(".");

/** Gives the test of whether a value is in the subnet, or undefined if there is no such subnet. */
type Subnet = (base: string, length: number | undefined) => ((value: Value) => boolean) | undefined;

const ipv4Subnet: Subnet = (text, length = 32) => {
  const [base, hostBits] = [ipv4Of(text), BigInt(32 - length)];
  if (base === null || length > 32) return undefined;
  return (value) => (ipv4Of(value) ?? -1n) >> hostBits === base >> hostBits;
};

const ipv6Subnet: Subnet = (base, length = 128) => {
  if (!isIPv6(base) || length > 128) return undefined;
  const subnet = new BlockList();
  subnet.addSubnet(base, length, "ipv6");
  return (value) => typeof value === "string" && isIPv6(value) && subnet.check(value, "ipv6");
};

function subnetMatch(subnetAt: Subnet, example: string): ScalarFunction {
  const subnetOf = (cidr: string): ((value: Value) => boolean) => {
    const [, base = "", length] = /^([^/]*)(?:\/(\d{1,3}))?$/.exec(cidr) ?? [];
    const contains = subnetAt(base, length === undefined ? undefined : Number(length));
    if (contains) return contains;
    throw invalidInput(`${JSON.stringify(cidr)} is not a subnet, such as "${example}"`);
  };
  return {
    arity: [2, 2],
    bind: ([value, subnet]) => ({
      type: "LONG",
      // A null address is not in the subnet, rather than unknown.
      get: apply1(preparedFrom(subnet, subnetOf), (contains) => fromBoolean(contains(value!.get()))),
    }),
  };
}

const ipv4Function = (type: ColumnType, finish: (address: bigint) => Value): ScalarFunction => ({
  arity: [1, 1],
  bind: ([value]) => ({ type, get: apply1(() => ipv4Of(value!.get()), finish) }),
});

export const IP_ADDRESS_FUNCTIONS: FunctionTable = {
  ipv4_match: subnetMatch(ipv4Subnet, "192.168.0.0/16"),
  ipv6_match: subnetMatch(ipv6Subnet, "2001:db8::/32"),
  ipv4_parse: ipv4Function("LONG", (address) => address),
  ipv4_stringify: ipv4Function("STRING", dotted),
};
