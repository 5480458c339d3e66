"""Finds the tables in a grid of cells. Start at `grid.read_grid`.

Detection decides which lines are what, and says so as the reading options that a user could set.
One reader applies those options, and it alone changes the table.

    detection     which lines are the header, notes, headings, or the start of another table
    sample        for detection: the first rows, of which some are titles
    header        for detection: which rows make the header, and which give units under it
    footer        for detection: footnotes and totals
    groups        for detection: headings, and labels that are written once for several rows
    reader        lands the rows as the options say
    headings      the header's rows become one text for each column
    side_by_side  tables that stand beside each other
    stream        a grid's rows, and the lines among them that the options name
    rows          what a cell or a row looks like

A *figure* is a number that is no year, and a *measure* is a column of figures. A row's *label* is
its first cell, and the *corner* is the header's cell above the labels.
"""
