"""Other projects' results, and our own exported scores, as curves.

`discovery` finds the files, each format's reader lists their runs, and `collection` makes curves of the chosen ones.
"""
