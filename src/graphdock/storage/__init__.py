"""The database: two drivers, the schema, and one module for each group of tables."""
