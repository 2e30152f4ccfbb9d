"""The parts of a report that the analyses of brains share."""
