-- Webhooks

-- A row is a delivery that is still owed. It outlives its run and its thread.
CREATE TABLE gd.webhooks (
    run_id {id} PRIMARY KEY,
    -- The URL is a path of this server.
    is_local BOOLEAN NOT NULL,
    tries INTEGER NOT NULL,
    -- When it may next be tried: after its backoff, or when an instance's claim has run out.
    due_at BIGINT NOT NULL,
    data {blob} NOT NULL
);
CREATE INDEX webhooks_due ON gd.webhooks (due_at);

-- down

DROP TABLE gd.webhooks;
