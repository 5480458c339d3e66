"""Finds the table in a grid: titles, header, records and footnotes. Start at `grid.read_grid`.

A *figure* is a number that is no year, and a *measure* is a column of figures. A row's *label* is
its first cell, and the *corner* is the header's cell above the labels.
"""
