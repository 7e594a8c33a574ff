import { Semel } from "semel";
import * as pay from "../pay.js";

const [order = ""] = process.argv.slice(2);
const refund = new Semel().guard(
  "refund",
  { input: pay.input, idempotency: "24h", timeout: "3s", id: (args) => args.order },
  (args, call) => pay.refund(args, call.key),
);
console.log(JSON.stringify(await refund({ order, amount: 1500 })));
