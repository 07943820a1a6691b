"""The command line. Commands import the server late, so that `--help` is instant."""
