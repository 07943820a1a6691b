-- Assistants, threads, runs, checkpoints and the event log

CREATE TABLE gd.settings (
    name {id} PRIMARY KEY,
    value {blob} NOT NULL
);

CREATE TABLE gd.assistants (
    assistant_id {id} PRIMARY KEY,
    owner {id},
    version INTEGER NOT NULL,
    graph_id {id} NOT NULL,
    name {id} NOT NULL,
    description TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    metadata {json} NOT NULL,
    settings {blob} NOT NULL
);
CREATE INDEX assistants_by_owner ON gd.assistants (owner, created_at);

CREATE TABLE gd.assistant_versions (
    assistant_id {id} NOT NULL,
    owner {id},
    version INTEGER NOT NULL,
    graph_id {id} NOT NULL,
    name {id} NOT NULL,
    description TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    metadata {json} NOT NULL,
    settings {blob} NOT NULL,
    PRIMARY KEY (assistant_id, version)
);

CREATE TABLE gd.threads (
    thread_id {id} PRIMARY KEY,
    owner {id} NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    state_updated_at BIGINT NOT NULL,
    status {id} NOT NULL,
    -- What `status` returns to when no run is unfinished.
    rest_status {id} NOT NULL,
    active INTEGER NOT NULL CHECK (active >= 0),
    epoch BIGINT NOT NULL,
    logged BIGINT NOT NULL,
    -- Which instance has a listener on this thread ('*' for several), and until when that holds.
    watched_by {id},
    watched_until BIGINT,
    ttl_minutes DOUBLE PRECISION,
    ttl_strategy {id},
    expires_at BIGINT,
    -- Set when a stateless run has ended. Until then the row only guards that run's output and events.
    gone_at BIGINT,
    metadata {json} NOT NULL,
    counters TEXT,
    -- The short scalars among its values, for search. NULL under encryption.
    scalars {json},
    state {blob}
);
CREATE INDEX threads_by_update ON gd.threads (updated_at, thread_id) WHERE gone_at IS NULL;
CREATE INDEX threads_by_creation ON gd.threads (created_at, thread_id) WHERE gone_at IS NULL;
CREATE INDEX threads_by_owner ON gd.threads (owner, updated_at, thread_id) WHERE gone_at IS NULL;
CREATE INDEX threads_by_status ON gd.threads (status, updated_at) WHERE status <> 'idle';
CREATE INDEX threads_expiring ON gd.threads (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX threads_gone ON gd.threads (gone_at) WHERE gone_at IS NOT NULL;

-- The index of thread metadata: a hash of each scalar with its path.
CREATE TABLE gd.thread_labels (
    label BIGINT NOT NULL,
    thread_id {id} NOT NULL,
    PRIMARY KEY (label, thread_id)
) {keys_only};

CREATE TABLE gd.runs (
    run_id {id} PRIMARY KEY,
    thread_id {id} NOT NULL,
    assistant_id {id} NOT NULL,
    graph_id {id} NOT NULL,
    owner {id} NOT NULL,
    multitask_strategy {id} NOT NULL,
    -- Rises strictly within a thread, so it is the order of that thread's queue.
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    status {id} NOT NULL,
    attempt INTEGER NOT NULL,
    crashes INTEGER NOT NULL,
    refusals INTEGER NOT NULL DEFAULT 0,
    cancel {id},
    started_at BIGINT,
    answers TEXT,
    instance_id {id},
    not_before BIGINT NOT NULL,
    -- Set only while the run is pending and its thread's oldest unfinished one: when it may be claimed.
    ready_at BIGINT,
    deadline BIGINT,
    metadata {json} NOT NULL,
    output {blob},
    private {blob},
    spec {blob} NOT NULL
);
CREATE INDEX runs_by_thread ON gd.runs (thread_id, created_at);
CREATE INDEX runs_ready ON gd.runs (ready_at) WHERE ready_at IS NOT NULL;
CREATE INDEX runs_pending ON gd.runs (thread_id, created_at) WHERE status = 'pending';
-- At most one run executes on a thread, across all instances.
CREATE UNIQUE INDEX runs_one_running_per_thread ON gd.runs (thread_id) WHERE status = 'running';

CREATE TABLE gd.checkpoints (
    thread_id {id} NOT NULL,
    ns {id} NOT NULL,
    checkpoint_id {id} NOT NULL,
    -- Our own order. Checkpoint ids come from each instance's clock.
    seq BIGINT NOT NULL,
    parent_id {id},
    run_id {id},
    data {blob} NOT NULL,
    PRIMARY KEY (thread_id, ns, checkpoint_id)
) {whole_rows};
CREATE INDEX checkpoints_in_order ON gd.checkpoints (thread_id, ns, seq);

-- Rows are only added, so deleting a run's rows brings back whatever they overrode. A row can come before
-- its checkpoint.
CREATE TABLE gd.writes (
    thread_id {id} NOT NULL,
    ns {id} NOT NULL,
    checkpoint_id {id} NOT NULL,
    seq BIGINT NOT NULL,
    run_id {id},
    data {blob} NOT NULL,
    PRIMARY KEY (thread_id, ns, checkpoint_id, seq)
) {whole_rows};

-- A row holds the items numbered from `first`, all within one block.
CREATE TABLE gd.items (
    thread_id {id} NOT NULL,
    block BIGINT NOT NULL,
    first BIGINT NOT NULL,
    data {blob} NOT NULL,
    PRIMARY KEY (thread_id, block, first)
) {whole_rows};

-- A row holds a batch of one run's events, up to the position `last`.
CREATE TABLE gd.events (
    thread_id {id} NOT NULL,
    last BIGINT NOT NULL,
    run_id {id} NOT NULL,
    stored_at BIGINT NOT NULL,
    data {blob} NOT NULL,
    PRIMARY KEY (thread_id, last)
) {whole_rows};
CREATE INDEX events_by_age ON gd.events (stored_at);

CREATE TABLE gd.instances (
    instance_id {id} PRIMARY KEY,
    role {id} NOT NULL,
    started_at BIGINT NOT NULL,
    seen_at BIGINT NOT NULL
);

-- down

DROP TABLE gd.instances;
DROP TABLE gd.events;
DROP TABLE gd.items;
DROP TABLE gd.writes;
DROP TABLE gd.checkpoints;
DROP TABLE gd.runs;
DROP TABLE gd.thread_labels;
DROP TABLE gd.threads;
DROP TABLE gd.assistant_versions;
DROP TABLE gd.assistants;
DROP TABLE gd.settings;
