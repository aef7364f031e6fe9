"""Fits, and what is done with them: comparing, checking, recovering and reporting."""
