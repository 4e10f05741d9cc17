"""Land proxies: how wet the ground is, day by day."""
