"""Finding the header, the rows and the footnotes in a grid of cells."""
