"""Words of running text, their times, and recordings that run along with them."""
