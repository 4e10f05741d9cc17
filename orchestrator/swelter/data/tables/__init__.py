"""The one reader of tables: station records, regional series and indices."""
