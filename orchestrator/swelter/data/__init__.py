"""The variable vocabulary, units, schemas, and the readers that every source shares."""
