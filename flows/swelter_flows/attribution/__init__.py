"""The kind of study ``attribution``: its flow, its stages, and what it registers."""
