"""The stages behind `derive.latex`.

`printer` turns an expression into one line of LaTeX, with `term_order` for the order of terms and `notation`
for names. `boxes` measures that line, `line_breaking` breaks it, and `displays` arranges statements and steps
in rows. `embedding` prints nodes for `sympy.latex`.
"""
