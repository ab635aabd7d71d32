"""Memory in a folder: for each user a pipe-delimited file, with SQLite beside it."""
