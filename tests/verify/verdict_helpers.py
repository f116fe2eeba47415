"""Judges one statement of a derivation file."""

from derive import check, parse


def check_statement(model, statement, steps=False):
    return check(parse(f"{model}check {statement}").claims[0], steps)


def get_finding(model, statement, steps=False):
    [finding] = check_statement(model, statement, steps).findings
    return finding
