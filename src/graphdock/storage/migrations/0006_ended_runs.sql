-- Ended runs by time, for the list of all runs and the overview

-- A run enters this index once, when it ends. Counts and latencies are read from the index alone.
CREATE INDEX runs_ended ON gd.runs (status, updated_at, started_at, thread_id)
    WHERE status <> 'pending' AND status <> 'running';

-- down

DROP INDEX gd.runs_ended;
