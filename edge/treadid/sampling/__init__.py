"""What file readers and live sources both do to their samples, before any step is looked for."""
