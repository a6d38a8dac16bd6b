"""The bridge firmware, built for emulators and for this machine with models of its chips."""
