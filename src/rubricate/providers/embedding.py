"""Texts as unit vectors, from an ONNX sentence model."""

from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from rubricate.files import sha256_of
from rubricate.providers.base import Fault

WEIGHTS = ("onnx/model.onnx", "model.onnx")
DEFAULT_WINDOW = 256


class Embedder:
    """Each text runs alone on one thread, so its vector depends on nothing else."""

    def __init__(self, model: str, folder: Path, offline: bool) -> None:
        try:
            weights = _find(model, WEIGHTS, folder, offline)
            tokenizer = Tokenizer.from_file(_find(model, ("tokenizer.json",), folder, offline))
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            onnxruntime.disable_telemetry_events()
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._tokenizer = tokenizer.compile()
        except Exception as error:  # onnxruntime's and the hub's errors share no other base
            cause = str(error).strip().partition("\n")[0]
            raise Fault(
                "setup",
                f"The model {model} cannot be loaded{' offline' if offline else ''}: {cause} "
                "Name a folder or a model on Hugging Face that has tokenizer.json and "
                "onnx/model.onnx. Its first use needs a connection.",
            ) from None
        self.sha256 = sha256_of(weights)
        self._inputs = [given.name for given in self._session.get_inputs()]
        # The tokens that the model expects around each window, such as [CLS] and [SEP].
        bare, wrapped = self._ids("a"), self._ids("a", wrapped=True)
        start = wrapped.index(bare[0])
        self._before, self._after = wrapped[:start], wrapped[start + len(bare) :]
        window = tokenizer.truncation.max_length if tokenizer.truncation else DEFAULT_WINDOW
        self._room = window - len(self._before) - len(self._after)

    def embed(self, text: str) -> tuple[np.ndarray, int]:
        """The mean vector of all tokens, however many windows they take, and their number."""
        ids = self._ids(text)
        windows = np.array_split(np.array(ids, dtype=np.int64), max(1, -(-len(ids) // self._room)))
        total = np.sum([self._summed(window.tolist()) for window in windows], axis=0)
        return total / (np.linalg.norm(total) or 1), len(ids)

    def _ids(self, text: str, wrapped: bool = False) -> list[int]:
        encoding = self._tokenizer.encode(
            text,
            add_special_tokens=wrapped,
            encode_special_tokens=True,
            padding=None,
            truncation=None,
        )
        return list(encoding.ids)

    def _summed(self, window: list[int]) -> np.ndarray:
        ids = np.array([self._before + window + self._after], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed = {name: known.get(name, np.zeros_like(ids)) for name in self._inputs}
        vectors = self._session.run(None, feed)[0][0]
        return np.atleast_2d(vectors).mean(axis=0, dtype=np.float64) * ids.size


def _find(model: str, names: tuple[str, ...], folder: Path, offline: bool) -> Path:
    if (folder / model).is_dir():
        for name in names:
            if (folder / model / name).is_file():
                return folder / model / name
        raise FileNotFoundError(f"The folder has no {names[0]}.")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    # The cache goes first, so that a model stays the same from one run to the next.
    for name in names:
        if isinstance(cached := try_to_load_from_cache(model, name), str):
            return Path(cached)
    for name in () if offline else names:
        try:
            return Path(hf_hub_download(model, name))
        except RemoteEntryNotFoundError:
            continue
    raise FileNotFoundError(f"{names[0]} was not found.")
