"""The kind of study ``forecast``: its flow, its stages, and what it registers."""
