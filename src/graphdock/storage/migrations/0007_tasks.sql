-- A2A tasks by assistant, so that listing them reads no other run

CREATE INDEX runs_of_tasks ON gd.runs (assistant_id, updated_at, run_id) WHERE {in_a2a_task};

-- down

DROP INDEX gd.runs_of_tasks;
