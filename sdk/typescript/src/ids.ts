import { createHash } from "node:crypto";

/** Semel takes 200 characters, and a guard may add a number. */
const maxLength = 190;

/** Names a business action, as in `refund:1042`. Different parts give different ids, and the same ones as in Python. */
export function intentId(tool: string, key: string): string {
  const name = `${escapePart(tool)}:${escapePart(key)}`;
  if (name.length <= maxLength) return name;
  const digest = sha256(name);
  return `${name.slice(0, maxLength - digest.length - 1)}=${digest}`;
}

export function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

function escapePart(part: string): string {
  const escapeByte = (character: string) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(part)
    .replace(/[!'()*~]/g, escapeByte)
    .replaceAll("%40", "@");
}
