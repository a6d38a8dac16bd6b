"""What all formats with named columns share.

`sheet` splits the text into cells and parses the numbers. `columns` recognises the columns by their
names, `clock` finds the rate and the missing rows, and `channels` gives the columns their units.
`table` runs them in order.
"""
