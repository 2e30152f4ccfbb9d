"""The public functions and their results. Heavy libraries are imported on first use."""
