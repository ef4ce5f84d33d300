"""A sentence embedding model on ONNX Runtime."""

import json
import os
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dedupe_core.errors import DupelabError, OutsideError, missing_extra

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_UNKNOWN = 0.1
"""A text with a larger share of unknown tokens gets no vector, since all such texts look alike."""

_DEFAULT_WINDOW, _MAX_WINDOW = 256, 512
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING_FILE, _POOLED = "tokenizer.json", "1_Pooling/config.json", "sentence_embedding"
_FILES = [
    *(name + tail for name in _WEIGHTS for tail in ("", "_data", ".data")),
    *(_TOKENIZER, _POOLING_FILE, "tokenizer_config.json", "sentence_bert_config.json", "modules.json"),
]
_POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda states: states.mean(axis=0),
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "lasttoken": lambda states: states[-1],
}
_LOADING = threading.Lock()


class Encoder:
    """Embeds texts. Each window runs alone, unpadded and on one thread, for repeatable vectors."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.folder = folder
        tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._unknown = self._unknown_tokens()
        # The special tokens that stand around a word go around every window.
        word, framed = self._tokens("a").tolist(), self._tokenizer.encode("a").ids
        at = framed.index(word[0])
        self._opening, self._closing = framed[:at], framed[at + len(word) :]
        trained = self._settings("sentence_bert_config.json").get("max_seq_length") or _DEFAULT_WINDOW
        max_length = self._settings("tokenizer_config.json").get("model_max_length") or _MAX_WINDOW
        self.window = int(min(trained, max_length, _MAX_WINDOW)) - len(framed) + len(word)

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        onnxruntime.disable_telemetry_events()
        weights = next(folder / name for name in _WEIGHTS if (folder / name).is_file())
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = _POOLED if _POOLED in outputs else outputs[0]
        self._pool = None if _POOLED in outputs else self._pooling()
        self.dimensions = len(self._embed_window(np.array(word)))

    def embed(self, text: str) -> np.ndarray | None:
        """Return the mean over equal windows that cover the text, or None if the model cannot read it."""
        tokens = self._tokens(text)
        if not len(tokens) or self._unknown[tokens].mean() > MAX_UNKNOWN:
            return None
        windows = np.array_split(tokens, -(-len(tokens) // self.window))
        return _unit(np.sum([self._embed_window(window) for window in windows], axis=0)).astype(np.float32)

    def _tokens(self, text: str) -> np.ndarray:
        encoding = self._tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True)
        return np.array(encoding.ids, np.int64)

    def _embed_window(self, tokens: np.ndarray) -> np.ndarray:
        ids = np.array([[*self._opening, *tokens.tolist(), *self._closing]], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        feed = {name: value for name, value in known.items() if name in self._inputs}
        output = self._session.run([self._output], feed)[0][0].astype(np.float64)
        return _unit(self._pool(output) if self._pool and output.ndim == 2 else output)

    def _settings(self, name: str) -> Any:
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.is_file() else {}

    def _unknown_tokens(self) -> np.ndarray:
        """Return a mask, by token number, of the tokens that the model does not understand.

        An English vocabulary has letters of other scripts only to spell with, so those count as unknown.
        """
        vocabulary, model = self._tokenizer.get_vocab(), self._settings(_TOKENIZER)["model"]
        unknown = np.zeros(max(vocabulary.values()) + 1, np.bool_)
        foreign = [token for token in vocabulary if not token.isascii()]
        if len(foreign) < len(vocabulary) / 10:
            unknown[[vocabulary[token] for token in foreign if any(map(str.isalpha, token))]] = True
        if (number := vocabulary.get(model.get("unk_token"), model.get("unk_id"))) is not None:
            unknown[number] = True
        return unknown

    def _pooling(self) -> Callable[[np.ndarray], np.ndarray]:
        if any(module["type"].endswith("Dense") for module in self._settings("modules.json")):
            raise ValueError("its ONNX file leaves out the dense layer that follows pooling")
        settings = self._settings(_POOLING_FILE)
        modes = [
            key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
            for key, chosen in settings.items()
            if key.startswith("pooling_mode_") and chosen
        ]
        mode = " and ".join(modes) or str(settings.get("pooling_mode", "mean"))
        if mode not in _POOLINGS:
            raise ValueError(f"it pools by {mode}, and dupelab knows {', '.join(_POOLINGS)}")
        return _POOLINGS[mode]


def load_encoder(model: str) -> Encoder:
    """Load a model from a folder, or by its hub name with an optional `@revision`, once for each process."""
    with _LOADING:
        return _load(model)


@cache
def _load(model: str) -> Encoder:
    # Both libraries read these as they are imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        import huggingface_hub  # noqa: F401
        import onnxruntime  # noqa: F401
        import tokenizers  # noqa: F401
    except ImportError as error:
        raise missing_extra("semantic", "An embedding model") from error
    folder = Path(model).expanduser() if Path(model).expanduser().is_dir() else _download(model)
    if not _complete(folder):
        raise DupelabError(
            f"The model {model} needs {_TOKENIZER} and ONNX weights ({' or '.join(_WEIGHTS)}). "
            f"Name an ONNX export of it; {DEFAULT_MODEL} is one."
        )
    try:
        return Encoder(folder)
    except Exception as error:  # neither library has a class for its errors
        raise DupelabError(f"Cannot load the model {model}: {error}") from error


def _download(model: str) -> Path:
    """Return the model's folder. A cached model is used as it is, so that runs agree and need no network."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    name, _, revision = model.partition("@")
    try:
        cached = try_to_load_from_cache(name, _TOKENIZER, revision=revision or None)
        if isinstance(cached, str) and _complete(Path(cached).parent):
            return Path(cached).parent
        return Path(snapshot_download(name, revision=revision or None, allow_patterns=_FILES))
    except Exception as error:  # those of its HTTP client come through as they are
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise OutsideError(
            f"The model {model} is no folder, and the hub did not give it: {reason}"
        ) from error


def _complete(folder: Path) -> bool:
    return (folder / _TOKENIZER).is_file() and any((folder / name).is_file() for name in _WEIGHTS)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.sqrt(np.square(vector).sum()) or 1)
