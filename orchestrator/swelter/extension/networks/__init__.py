"""Networks: the protocol of an architecture, its passes, and a trained network ready for use."""
