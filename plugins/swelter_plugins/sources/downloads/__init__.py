"""The routes by which the built-in sources download, each imported only when it is used."""
