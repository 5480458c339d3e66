"""Running the models over a file in bounded batches, and checking what they give."""
