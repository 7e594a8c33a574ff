// Finds the executor: from options, from the environment, or from the `semel dev` of this folder.

import { readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { SemelError } from "./errors.js";

const defaultUrl = "http://127.0.0.1:8470";

export interface Address {
  url: URL;
  token: string;
}

export interface DevFile {
  url: string;
  agent_token: string;
  operator_token: string;
}

export function findAddress(given: { url?: string; token?: string }): Address {
  let url = (given.url ?? process.env.SEMEL_URL ?? "").trim().replace(/\/+$/, "");
  let token = (given.token ?? process.env.SEMEL_TOKEN ?? "").trim();
  if (!url || !token) {
    const dev = findDevFile(process.cwd());
    // Its token goes to its own URL, and to no other.
    if (dev && (!url || url === dev.url)) {
      url = dev.url;
      token ||= dev.agent_token;
    }
  }
  if (!token && !url) {
    throw new SemelError("no executor is known here; start `semel dev`, or set SEMEL_URL and SEMEL_TOKEN");
  }
  if (!token) throw new SemelError("there is no token for that URL; set SEMEL_TOKEN");
  if (!/^[!-~]+$/.test(token)) throw new SemelError("the token must be ASCII with no spaces; check SEMEL_TOKEN");
  return { url: parseUrl(url || defaultUrl), token };
}

function parseUrl(text: string): URL {
  // The text is never quoted, since it may hold a password.
  if (!/^https?:\/\/[^@?#]+$/i.test(text) || !URL.canParse(text)) {
    throw new SemelError("the executor's URL cannot be used; write it as http://HOST:8470, with no password or query");
  }
  return new URL(text);
}

/** Looks in the nearest .semel folder and in no other: a project whose executor is stopped must not reach its parent's. */
export function findDevFile(folder: string): DevFile | undefined {
  if (statSync(join(folder, ".semel"), { throwIfNoEntry: false })?.isDirectory()) {
    return readDevFile(join(folder, ".semel", "dev.json"));
  }
  return dirname(folder) === folder ? undefined : findDevFile(dirname(folder));
}

function readDevFile(path: string): DevFile | undefined {
  const info = statSync(path, { throwIfNoEntry: false });
  if (!info) return undefined;
  if ((info.mode & 0o077) !== 0 && process.platform !== "win32") {
    // In a shared parent folder it could be anybody's, and name any URL.
    throw new SemelError(`${path} is open to other users, so it is not trusted; start \`semel dev\` again`);
  }
  try {
    const file = JSON.parse(readFileSync(path, "utf8")) as Partial<DevFile>;
    if (file.url && file.agent_token && file.operator_token) return file as DevFile;
  } catch {
    // The parser's message would quote the file, and so its tokens.
  }
  throw new SemelError(`${path} cannot be read; start \`semel dev\`, which writes it again`);
}
