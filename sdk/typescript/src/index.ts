export type { Intents, NoteOptions, Plans, RequestOptions, SubmitOptions, WaitOptions } from "./client.js";
export type { Options } from "./connection.js";
export {
  Amended,
  Conflict,
  NoResult,
  Replan,
  Stopped,
  RequestError,
  ResultLost,
  SemelError,
  Unavailable,
  Waiting,
} from "./errors.js";
export type { CallOptions, Guarded, GuardOptions } from "./guard.js";
export { currentCall } from "./job.js";
export { Fatal, Pending, Refused, Transient } from "./marks.js";
export { Semel } from "./semel.js";
export type { Call, Duration, Finding, JsonSchema, Lookup, ToolFunction, ToolOptions } from "./tool.js";
export type * from "./views.js";
export type { WorkOptions } from "./worker.js";
