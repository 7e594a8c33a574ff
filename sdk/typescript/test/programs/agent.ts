import { Semel } from "semel";
import type { Play, Script } from "../agents/script.js";

const [framework = "", script = ""] = process.argv.slice(2);
const { play } = (await import(`../agents/${framework}.js`)) as { play: Play };
console.log(JSON.stringify(await play(new Semel(), JSON.parse(script) as Script)));
