"""Running a flow's stages as cached Prefect tasks, and publishing what they made."""
