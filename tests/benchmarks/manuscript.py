"""CPU time to read a manuscript, by its number of pages.

python tests/benchmarks/manuscript.py [PAGES...]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from derive.parser.latex import read_manuscript

PREAMBLE = r"""\newcommand{\E}{\mathbb{E}} \newcommand{\bx}{\mathbf{x}} \newcommand{\bX}{\mathbf{X}}
\newcommand{\gibbs}[1]{\left\langle #1 \right\rangle_\lambda}
% derive: signal x[n]
% derive: param lambda, q
% derive: noise Z
% derive: observe Y[i,j] = sqrt(lambda/n) X[i] X[j] + Z[i,j] for i < j
% derive: dot overlap
"""
PARAGRAPH = 5 * r"By \eqref{eq:a} the overlap $\bx \cdot \bX$ is \emph{close} to its mean for all large $n$. "
# Each has its own number K, so that no cache of SymPy serves two pages.
DISPLAYS = (
    r"\[ \E \gibbs{(\bx \cdot \bX - K q)^2} \ge 0 \]",
    r"\[ \E \gibbs{Z_{12} x_1 x_2} = \sqrt{\frac{\lambda}{K n}} \E \gibbs{x_1^2 x_2^2} \]",
    r"\[ \lim_{n \to \infty} \E \gibbs{\bx \cdot \bX} \approx K q \]",
    r"""\begin{align} \frac{K}{n^2} \sum_{i<j} \E \gibbs{x_i x_j X_i X_j}
    &= \frac{K}{2} \E \gibbs{(\bx \cdot \bX)^2} + O(n^{-1}) \label{eq:K} \\
    &\le \frac{K q^2}{2} + O(n^{-1}) \end{align}""",
)


def build_manuscript(page_count):
    """About 2,400 characters and four displays a page."""
    pages = (
        f"{PARAGRAPH}\n{display.replace('K', str(number + 2))}\n"
        for number in range(page_count)
        for display in DISPLAYS
    )
    return PREAMBLE + "".join(pages)


def main(page_counts):
    with TemporaryDirectory() as directory:
        path = Path(directory, "paper.tex")
        for page_count in page_counts:
            pages = build_manuscript(page_count).removeprefix(PREAMBLE)
            half = pages.index("\nBy", len(pages) // 2)  # each file stays within the limit on characters
            quarters = pages.index("\nBy", half // 2), pages.index("\nBy", half * 3 // 2)
            cuts = [0, quarters[0], half, quarters[1], len(pages)]
            for part in range(4):
                path.with_stem(f"part{part}").write_text(pages[cuts[part] : cuts[part + 1]])
            path.write_text(PREAMBLE + "".join(rf"\input{{part{part}}}" for part in range(4)))
            start = time.process_time()
            claims = read_manuscript(path).claims
            seconds = time.process_time() - start
            read_count = sum(not claim.unreadable for claim in claims)
            print(f"{page_count} pages, {len(claims)} displays, {read_count} read: {seconds:.2f} s")


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [10, 100, 1000])
