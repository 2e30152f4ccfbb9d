"""Gathers a command's inputs, checks them whole, and calls the public functions."""
