"""Built runs: their identity, publication, verification and retention."""
