"""MaxEnt, fitted to all the data at once."""
