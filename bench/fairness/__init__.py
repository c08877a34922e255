"""What the heaviest legal work of one caller costs the others."""
