"""One detector on any CSV or Parquet table."""
