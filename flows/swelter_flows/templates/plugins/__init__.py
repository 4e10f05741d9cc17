"""What `swelter plugins new` starts from: one working plugin of each kind."""
