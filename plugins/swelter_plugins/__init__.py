"""The built-in plugins. They load through the same entry points as any other."""
