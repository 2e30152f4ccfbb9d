"""What every analysis returns: its tables, provenance and page, and how they are saved."""
