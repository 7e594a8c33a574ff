-- A hash of the request that an intent makes, if its tool can say more than its
-- arguments do. Calls with the same one are equal.
ALTER TABLE intents ADD COLUMN request bytea;

-- An attempt that has passed its deadline is a twin of an equal call before any
-- step has said so. It holds no mark for that yet, so it is found by these.
-- Each has the state in an expression that no other index has, and so do its searches.
-- If few intents were running when the table was last analyzed, the planner would
-- otherwise walk all of them for each call.
CREATE INDEX intents_running ON intents (fingerprint) WHERE state || '' = 'running';
CREATE INDEX intents_by_request ON intents (request, created_at) WHERE request IS NOT NULL AND '' || state IN ('ready', 'running');

-- What is still said of an intent or plan once the rest is pruned, as JSON.
ALTER TABLE dedupe ADD COLUMN summary bytea;
