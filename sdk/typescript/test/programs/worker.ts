import { Semel } from "semel";
import * as pay from "../pay.js";

const [name = ""] = process.argv.slice(2);
const semel = new Semel();
semel.tool(name, { input: pay.input, idempotency: "24h", timeout: "3s" }, (args, call) => pay.refund(args, call.key));
await semel.work();
