"""The functions behind the commands that serve every kind of study."""
