"""The converters. They run as a program of their own, which reads a file and prints its text or why it has none."""

import io
import re
import resource
import sys
from collections.abc import Callable
from contextlib import suppress

from events.domain.files.originals import DOCX, PDF

REFUSED = 3  # the exit status that goes with a reason
OUT_OF_MEMORY = 4
MARKDOWN_BLOCK = re.compile(r"^(?= {0,3}(?:#{1,6}\s|```|~~~))", re.MULTILINE)


class Unreadable(Exception):
    pass


def from_pdf(data: bytes) -> str:
    """A section for each page, so that a hit names its page."""
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Unreadable("The PDF is encrypted. Send a copy that opens without a password.") from None
        raise
    pages = []
    for number, page in enumerate(document, 1):
        # PDFium puts U+0002 or U+FFFE where a word was hyphenated at the end of a line.
        text = re.sub("[\x02\ufffe\r]", "", page.get_textpage().get_text_bounded()).strip()
        page.close()
        if text:
            pages.append(f"## Page {number}\n\n" + MARKDOWN_BLOCK.sub(r"\\", text))
    if not pages:
        raise Unreadable("The PDF has no text, and may be a scan. Run it through OCR first.")
    return "\n\n".join(pages)


def from_docx(data: bytes) -> str:
    import mammoth

    no_images = mammoth.images.img_element(lambda image: {})
    styles = "p[style-name='Title'] => h1:fresh"
    return from_html(mammoth.convert_to_html(io.BytesIO(data), convert_image=no_images, style_map=styles).value)


def from_html(data: bytes | str) -> str:
    """Headings, lists, tables and code keep their form. Links and emphasis become plain words."""
    from bs4 import BeautifulSoup
    from markdownify import ATX, MarkdownConverter

    converter = MarkdownConverter(
        heading_style=ATX,
        bullets="-",
        strip=["a", "img", "video", "b", "strong", "i", "em"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    if not (text := converter.convert_soup(BeautifulSoup(data, "html.parser")).strip()):
        raise Unreadable("The file has no text. Pictures are not read, and scripts are not run.")
    return text


CONVERTERS: dict[str, tuple[str, Callable[[bytes], str]]] = {PDF: ("PDF", from_pdf), DOCX: ("DOCX file", from_docx)}


def main(content_type: str, seconds: str, memory_bytes: str) -> int:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (int(seconds), int(seconds)))  # holds even if the worker is killed
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (int(memory_bytes), int(memory_bytes)))
    name, convert = CONVERTERS.get(content_type, ("HTML file", from_html))
    try:
        status, text = 0, convert(sys.stdin.buffer.read()) + "\n"
    except Unreadable as error:
        status, text = REFUSED, str(error)
    except MemoryError:
        return OUT_OF_MEMORY
    except RecursionError:
        status, text = REFUSED, f"The {name} is nested too deeply to be read."
    except ImportError:
        raise
    except Exception:  # a library's own message may quote the file
        status, text = REFUSED, f"The {name} is broken, and cannot be read."
    sys.stdout.buffer.write(text.encode(errors="replace"))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
