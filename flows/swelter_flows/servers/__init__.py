"""The servers that swelter starts on loopback: Prefect's, and the registry's pages."""
