"""Cuts the power to a simulated disk under a gallery, and checks what is left."""
