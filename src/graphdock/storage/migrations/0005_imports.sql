-- What `graphdock import` has copied

-- A row outlives its thread, so that a repeated import does not bring back a thread that was deleted here.
CREATE TABLE gd.imported_threads (
    thread_id {id} PRIMARY KEY,
    -- Changes when the source's thread does. Empty until the copy has been verified.
    fingerprint TEXT NOT NULL,
    -- The thread's `updated_at` as it was copied. Any other value there means that it has been used since.
    updated_at BIGINT NOT NULL
);

-- down

DROP TABLE gd.imported_threads;
