"""One swelter plugin of each kind, using only the imports that the manual lists."""
