"""Conditioning designs: what they present, how they are written, and a task that presents them."""
