"""Finds the table in a grid of cells. Start at `grid.read_grid`.

    rows          a grid's rows as a stream, and what a cell or a row looks like
    sample        the first rows: which are titles, and which hold records
    header        which rows make the header, and which give units under it
    headings      the header's rows become one text for each column
    body          the rows under the header, each landed or set aside
    blocks        a header with its records, of which a grid may stack several
    labels        labels that are written once for several rows
    footer        footnotes and totals
    side_by_side  tables that stand beside each other

A *figure* is a number that is no year, and a *measure* is a column of figures. A row's *label* is
its first cell, and the *corner* is the header's cell above the labels.
"""
