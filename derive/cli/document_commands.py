"""`derive latex` and `derive report`."""

import shlex
import sys
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from derive.cli.claim_options import JobsOption, OnlyOption, PathsArgument, TimeoutOption
from derive.cli.options import ForceOption
from derive.cli.progress import show_progress
from derive.errors import InputError
from derive.running import DEFAULT_TIMEOUT, load, load_claim_files, run
from derive.running.loading import collect_claims, count_skipped, filter_claim_files, get_common_manifest
from derive.running.selection import collect_ids, format_suggestions
lazy from derive.claims import Claim, Result
lazy from derive.cli.result_output import exit_unless_passed
lazy from derive.expressions import resolve_named_definition
lazy from derive.formulas import catalogue
lazy from derive.output import tex
lazy from derive.output.files import check_output_path, write_document
lazy from derive.output.report.document import Report
lazy from derive.output.report.errata import render_errata_page
lazy from derive.running.lemmas import find_missing_lemmas
lazy from derive.running.suite_figures import load_figure

_REPORT_SUFFIXES = (".tex", ".html", ".htm", ".md")


def print_latex(
    target: Annotated[
        str, typer.Argument(metavar="ID|FORMULA|FILE", help="A name from `derive list`, or a file of claims.")
    ],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Where to look for the ID. None: the bundled suite."),
    ] = None,
    steps: Annotated[
        bool,
        typer.Option("--steps", help="Check, and print the derivation and the proof, one step per line."),
    ] = False,
    long_steps: Annotated[
        bool, typer.Option("--long-steps", help="As --steps, with every step that the calculus took.")
    ] = False,
    notation: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Your own symbols and macros, by name.")
    ] = None,
    width: Annotated[float, typer.Option(metavar="EM", help="The maximum line width.")] = 32,
    display: Annotated[bool, typer.Option("--display", help="Wrap a formula in \\[ \\] or align*.")] = False,
    jobs: JobsOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
) -> None:
    """LaTeX for a claim, an importable formula or a whole file. It needs only amsmath and amssymb."""
    typeset = partial(tex.latex, notation=notation, width=width, display=display)
    steps = steps or long_steps
    typeset([])  # validates the options before any claim is judged
    formulas = {} if paths else catalogue()
    if (formula := formulas.get(target.removeprefix("derive.").removeprefix("formulas."))) is not None:
        if steps:
            raise InputError(f"{target} is a formula, and only a claim has steps")
        print(typeset(resolve_named_definition(formula)))
        return
    is_file = not paths and (Path(target).is_file() or Path(target).suffix in (".derive", ".py", ".tex"))
    claims = load([target]) if is_file else _find_target_claims(target, paths or [], list(formulas))
    judged_claims = [claim for claim in claims if steps or claim.kind == "show"]
    results = iter(_judge_claims(judged_claims, jobs, timeout, "long" if long_steps else steps))
    entries = [next(results) if steps or claim.kind == "show" else claim for claim in claims]
    print(typeset(tex.prepend_glossary(entries) if is_file else entries))


def write_report(
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT.tex|OUT.html",
            help="The file to write. An .md file gets the errata alone.",
        ),
    ],
    paths: PathsArgument = None,
    only: OnlyOption = None,
    figures: Annotated[
        bool, typer.Option(help="Include the figures that the suite's manifest lists.")
    ] = True,
    force: ForceOption = False,
    jobs: JobsOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
) -> None:
    """Check, and write every claim with its verdict and derivation as a LaTeX document or an HTML page."""
    suffix = output.suffix.lower()
    if suffix not in _REPORT_SUFFIXES:
        raise InputError(
            f"a report is written to a .tex or an .html file, or its errata to an .md file, not to {output}"
        )
    check_output_path(output, force=force)
    files = filter_claim_files(load_claim_files(paths or ()), only or ())
    if any(output.resolve() == path.resolve() for file in files for path in file.dependencies):
        raise InputError(f"{output} is an input of this report, so it cannot be its output")
    manifest, claims, is_full = get_common_manifest(files), collect_claims(files), suffix != ".md"
    report_figures = list(
        map(load_figure, manifest.figures if manifest and figures and is_full and not only else ())
    )
    for figure in report_figures:  # fail before judging, which may take minutes
        if suffix == ".tex":
            check_output_path(output.with_name(figure.get_latex_file_name(output.stem)), force=force)
        elif figure.images:
            figure.render_html()

    lemmas = find_missing_lemmas(claims) if is_full else []
    judged = _judge_claims([*lemmas, *claims], jobs, timeout, steps=is_full)
    lemma_results, results = judged[: len(lemmas)], judged[len(lemmas) :]
    remaining = iter(results)
    sections = [(file.title, list(islice(remaining, len(file.claims)))) for file in files]
    command = _format_report_command(output, paths or (), only or (), timeout, figures)
    report = Report(sections, command, manifest, report_figures, lemma_results, count_skipped(files))
    if suffix == ".tex":
        document, figure_files = report.latex(output.stem)
        for name, content in figure_files.items():
            write_document(output.with_name(name), content, force=force)
    else:
        document = report.html() if is_full else render_errata_page(results, command, manifest)
    write_document(output, document, force=force)
    failure_count = sum(not result.passed for result in results)
    print(f"wrote {output}: {len(results)} in all, {failure_count} failing", file=sys.stderr)
    exit_unless_passed(results)


def _find_target_claims(target: str, paths: list[Path], formula_names: list[str]) -> list[Claim]:
    claims = load(paths)
    if matches := [claim for claim in claims if target in claim.ids]:
        return matches
    suggestions = format_suggestions(target, [*formula_names, *collect_ids(claims)])
    raise InputError(f"{target!r} is no claim's id, no formula and no file{suggestions}")


def _judge_claims(
    claims: Sequence[Claim], jobs: int | None, timeout: float, steps: bool | Literal["long"]
) -> list[Result]:
    if not claims:
        return []
    with show_progress(len(claims)) as progress:
        return list(run(claims, jobs=jobs, timeout=timeout, steps=steps, on_finish=progress.advance))


def _format_report_command(
    output: Path, paths: Sequence[Path], prefixes: Sequence[str], timeout: float, has_figures: bool
) -> str:
    """The command line that reproduces a report, with the options that affect its content."""
    arguments = [*map(str, paths), *(argument for prefix in prefixes for argument in ("--only", prefix))]
    arguments += ["--timeout", f"{timeout:g}"] if timeout != DEFAULT_TIMEOUT else []
    arguments += [] if has_figures else ["--no-figures"]
    return shlex.join(["derive", "report", *arguments, "-o", output.name])
