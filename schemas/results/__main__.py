"""Writes the schemas of results and of coverage again, from the records."""

from tosavec.schemas.results import SCHEMA_FILE, coverage, json_schema

SCHEMA_FILE.write_bytes(json_schema())
coverage.SCHEMA_FILE.write_bytes(coverage.json_schema())
