// The provider's client, as the tests and their programs use it.

import { z } from "zod";

export const input = z.object({ order: z.string(), amount: z.number().int().positive() });
export type Refund = z.infer<typeof input>;

export interface Receipt {
  refunds: number;
}

export async function refund(
  args: { order: string; amount: number | bigint },
  key?: string,
  signal?: AbortSignal,
): Promise<Receipt> {
  const query = new URLSearchParams({ order: args.order, amount: String(args.amount), ...(key && { key }) });
  return request("POST", query, signal);
}

export async function list(order: string): Promise<Receipt> {
  return request("GET", new URLSearchParams({ order }));
}

async function request(method: string, query: URLSearchParams, signal?: AbortSignal): Promise<Receipt> {
  const response = await fetch(`${process.env.PAY_URL ?? ""}/refunds?${query.toString()}`, { method, signal });
  return (await response.json()) as Receipt;
}
