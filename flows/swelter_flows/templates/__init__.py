"""What `swelter init` and `swelter plugins new` start from."""
