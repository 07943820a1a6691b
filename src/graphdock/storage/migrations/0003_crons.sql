-- Crons

CREATE TABLE gd.crons (
    cron_id {id} PRIMARY KEY,
    assistant_id {id} NOT NULL,
    thread_id {id},
    owner {id} NOT NULL,
    schedule TEXT NOT NULL,
    timezone TEXT,
    enabled BOOLEAN NOT NULL,
    end_time BIGINT,
    -- The next tick. NULL while the cron is disabled, and once it has ended.
    next_run_date BIGINT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    metadata {json} NOT NULL,
    payload {blob} NOT NULL,
    private {blob} NOT NULL,
    -- When an instance may try to fire that tick: at its time, or when another's claim has run out.
    due_at BIGINT
);
CREATE INDEX crons_due ON gd.crons (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX crons_by_owner ON gd.crons (owner, created_at);
CREATE INDEX crons_by_thread ON gd.crons (thread_id);
CREATE INDEX crons_by_assistant ON gd.crons (assistant_id);

-- down

DROP TABLE gd.crons;
