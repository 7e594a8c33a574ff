// JSON that keeps every digit. JSON.parse would turn the amount 9007199254740993 into another.

import { isInteger, isSafeNumber, LosslessNumber, parse, stringify } from "lossless-json";

/** A number that JavaScript would round becomes a bigint if it is whole, and else a LosslessNumber. */
export function decode(text: string): unknown {
  return parse(text, null, (digits) => {
    if (isInteger(digits)) return Number.isSafeInteger(Number(digits)) ? Number(digits) : BigInt(digits);
    return isSafeNumber(digits) ? Number(digits) : new LosslessNumber(digits);
  });
}

export function encode(value: unknown): string {
  return stringify(value) ?? "null";
}

/** Thrown for a value that cannot be sent as it was meant. Nothing has been sent, and a model can correct it. */
export class BadArgument extends RangeError {}

/** Like encode, but it refuses NaN, which would be sent as null, integers that may have been rounded, and broken text. */
export function encodeRequest(value: unknown): string {
  const text = stringify(value, (key, item) => {
    if (!key.isWellFormed() || (typeof item === "string" && !item.isWellFormed())) {
      throw new BadArgument(`${JSON.stringify(key)} holds a lone surrogate; give whole characters`);
    }
    if (typeof item !== "number") return item;
    if (!Number.isFinite(item)) throw new BadArgument(`"${key}" is ${item}; give a finite number`);
    if (isInteger(String(item)) && !Number.isSafeInteger(item)) {
      throw new BadArgument(`"${key}" is too large to be exact; give it as a string or a bigint`);
    }
    return item;
  });
  return text ?? "null";
}

/** A text that is the same for values which differ only in the order of their keys. */
export function canonical(value: unknown): string {
  const sorted = stringify(decode(encode(value)), (_, item) => {
    if (!isRecord(item)) return item;
    return Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
  return sorted ?? "null";
}

/** A copy that JSON.stringify can write, in which the numbers that it would round are strings. */
export function toPlainJson(value: unknown): unknown {
  const asText = (item: unknown) =>
    typeof item === "bigint" || item instanceof LosslessNumber ? item.toString() : item;
  return JSON.parse(JSON.stringify(value ?? null, (_, item) => asText(item)));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof LosslessNumber);
}
