"""What runs the tasks: this process, workers, or a cluster."""
