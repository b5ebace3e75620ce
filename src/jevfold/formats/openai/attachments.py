"""Images, files and sound, as either format gives them."""

from collections.abc import Mapping
from typing import NamedTuple

from jevfold.formats.fields import Fields
from jevfold.formats.media import image_tokens, pdf_tokens

_KINDS = {
    "image_url": "image",
    "input_image": "image",
    "computer_screenshot": "image",
    "file": "document",
    "input_file": "document",
    "input_audio": "audio",
}
_URL_KEYS = ("url", "image_url", "file_data", "file_url", "audio_url", "data")
_AUDIO_CHARS_PER_TOKEN = 1000  # about ten tokens for a second of compressed speech


class Attachment(NamedTuple):
    kind: str
    url: str
    """A link, a data URL or bare base64. Empty for a file that was uploaded."""

    @property
    def media_type(self) -> str | None:
        """Only a data URL has one."""
        return self.url[5:200].partition(";")[0] if self.url.startswith("data:") else None

    @property
    def data(self) -> str:
        if self.url.startswith("data:"):
            return self.url.partition(",")[2]
        return "" if self.url.startswith("http") else self.url

    def tokens(self) -> int:
        if self.kind == "audio":
            return 1 + len(self.url) // _AUDIO_CHARS_PER_TOKEN
        return image_tokens(self.data) if self.kind == "image" else pdf_tokens(self.data)


def media_of(block: Fields) -> Attachment | None:
    type = str(block.get("type"))
    if type not in _KINDS:
        return None
    inner = block.get(type)  # Chat Completions wrap the fields once more
    fields = inner if isinstance(inner, Mapping) else block
    urls = (url for key in _URL_KEYS if isinstance(url := fields.get(key), str))
    return Attachment(_KINDS[type], next(urls, ""))
