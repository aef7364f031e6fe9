"""What is done with fits: comparing them, checking their predictions, and testing whether they can be recovered."""
