"""Where in the brain: what `encode` and the searchlights share, from tests for each voxel to pictures."""
