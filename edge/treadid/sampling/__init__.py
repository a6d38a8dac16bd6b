"""What files and live sources do alike to their samples, before any step is looked for."""
