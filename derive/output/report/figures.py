"""The figures of a report, as inline HTML or as files for LaTeX."""

import io
import re
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from derive.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In order of preference.
_HTML_MEDIA_TYPES = frozendict({".svg": "image/svg+xml", ".png": "image/png"})
_LATEX_SUFFIXES = (".pdf", ".png")
# Omitted, so that two runs write the same bytes.
_OMITTED_METADATA = frozendict(pdf=("CreationDate",), svg=("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class ReportFigure:
    """A numbered figure: a Matplotlib `drawing`, or `images`, which are files in alternative formats."""

    number: str
    caption: str = ""
    drawing: Figure | None = None
    images: tuple[Path, ...] = ()

    def render_html(self) -> Markup:
        """An element that needs no other file. A user's SVG goes in an `img`, where it cannot run scripts."""
        if self.drawing is None:
            image = self._select_image(tuple(_HTML_MEDIA_TYPES), "an HTML page")
            media_type, data = _HTML_MEDIA_TYPES[image.suffix.lower()], b64encode(image.read_bytes()).decode()
            return Markup('<img alt="Figure {}" src="data:{};base64,{}">').format(
                self.number, media_type, data
            )
        svg = _save_drawing(self.drawing, "svg").decode()
        id_prefix = _sanitize_name(f"figure-{self.number}")  # all figures share the ids of one page
        return Markup(re.sub(r'( id="|href="#|url\(#)', rf"\1{id_prefix}-", svg[svg.index("<svg") :]))

    def get_latex_file_name(self, stem: str) -> str:
        """The name of the file that the document `stem`.tex includes."""
        suffix = ".pdf" if self.drawing else self._select_latex_image().suffix.lower()
        return f"{_sanitize_name(stem)}-figure-{_sanitize_name(self.number)}{suffix}"

    def render_latex_file(self) -> bytes:
        """The content of the file that `get_latex_file_name` names."""
        return _save_drawing(self.drawing, "pdf") if self.drawing else self._select_latex_image().read_bytes()

    def _select_latex_image(self) -> Path:
        image = self._select_image(_LATEX_SUFFIXES, "a LaTeX document")
        if image.suffix.lower() == ".pdf" and b"startxref" not in image.read_bytes():
            raise InputError(f"figure {self.number}: {image} is not a valid PDF file")
        return image

    def _select_image(self, suffixes: tuple[str, ...], target: str) -> Path:
        for suffix in suffixes:
            for image in self.images:
                if image.suffix.lower() == suffix:
                    return image
        raise InputError(f"figure {self.number} needs a {' or '.join(suffixes)} image for {target}")


def _sanitize_name(name: str) -> str:
    """graphicx reads a file name as LaTeX."""
    return re.sub(r"[^A-Za-z0-9-]+", "-", name)


def _save_drawing(drawing: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    drawing.savefig(buffer, format=file_format, metadata=dict.fromkeys(_OMITTED_METADATA[file_format]))
    return buffer.getvalue()
