"""The public functions that are no analyses. Heavy libraries are imported on first use."""
