-- Agents take turns within a tool, so its timers are searched agent by agent.
-- The first release finds them here too, but reads all of a tool's to choose the oldest.
DROP INDEX intents_to_call, intents_to_ask;
CREATE INDEX intents_to_call ON intents (tool, agent, call_at) WHERE call_at IS NOT NULL;
CREATE INDEX intents_to_ask ON intents (tool, agent, ask_at) WHERE ask_at IS NOT NULL;

CREATE INDEX flows_stopped ON flows (tool) WHERE stopped;

-- The rows that later ones wait for.
CREATE INDEX IF NOT EXISTS intake_leased ON intake (n) WHERE tries IN (1, 2);
