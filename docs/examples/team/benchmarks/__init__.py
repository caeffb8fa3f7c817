"""asv needs a package here."""
