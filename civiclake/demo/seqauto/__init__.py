"""An example of a team's own pipeline on the catalog: a sequencing lab, with invented data."""
