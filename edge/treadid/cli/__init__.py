"""The command line, a thin shell that parses, calls the packages below it, and prints.

`main` lists the commands, and says which module holds each. `options`, `read_options`, `output` and
`recognition` hold what several commands share.
"""
