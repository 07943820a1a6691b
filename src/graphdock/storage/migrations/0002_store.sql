-- The store

CREATE TABLE gd.store (
    -- Each label followed by a dot, so that a prefix of whole labels is a range.
    namespace {id} NOT NULL,
    key {id} NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    ttl BIGINT,
    expires_at BIGINT,
    -- The item's own paths to embed, as JSON. NULL leaves them to `store.index`.
    fields TEXT,
    -- Stands for the model and the default paths that its vectors were made with. 0 is none.
    indexed_as BIGINT NOT NULL,
    -- The short scalars of the value by path, for filters. NULL under encryption.
    scalars {json},
    value {blob} NOT NULL,
    PRIMARY KEY (namespace, key)
);
CREATE INDEX store_by_update ON gd.store (updated_at, namespace, key);
CREATE INDEX store_expiring ON gd.store (expires_at) WHERE expires_at IS NOT NULL;

-- down

-- Made at the first start with `store.index`, because PostgreSQL needs an extension for it.
DROP TABLE IF EXISTS gd.store_vectors;
DELETE FROM gd.settings WHERE name = 'store.index';
DROP TABLE gd.store;
