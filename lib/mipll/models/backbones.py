"""Features of texts and photos from a frozen, pretrained network: a *backbone*."""

import hashlib
import inspect
import json
import re
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm.auto import tqdm

from mipll.extras import needing

TEXT_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
IMAGE_BACKBONE = "facebook/dinov2-small"
PHOTO_SIDE = 224
MAX_TOKENS = 512  # in one piece of a text
_BATCH = 32
_POOLINGS = {"pooling_mode_cls_token": "cls", "pooling_mode_lasttoken": "lasttoken", "pooling_mode_max_tokens": "max"}
_MODEL_FILES = (".safetensors", ".json", ".txt", ".model")


@dataclass(frozen=True)
class Backbone:
    """A pretrained network, and how inputs reach it. The defaults are those of models that 0.2.0 saved.

    Attributes:
        name: Its name at Hugging Face, or its folder's full path.
        side: The side of the square that an image is scaled to.
        pooling: How a text's tokens become one vector: "mean", "cls", "lasttoken" or "max".
        prefix: What the network expects before each text.
        pieces: Whether a long text is read piece by piece, and not cut.
        deep_range: The values that are black and white in images of over 8 bits. Without it, each image has its own.
        version: The commit at Hugging Face, or the hash of the folder's files.
    """

    name: str
    side: int = 0
    pooling: str = "mean"
    prefix: str = ""
    pieces: bool = False
    deep_range: Sequence[float] | None = None
    version: str = ""

    @staticmethod
    def of_texts(name: str) -> "Backbone":
        """Return the network with the pooling and the prefix that its makers state."""
        found = _pinned(Backbone(name, pieces=True))
        stated, prompts = (
            _settings(found, "1_Pooling/config.json"),
            _settings(found, "config_sentence_transformers.json"),
        )
        pooling = next((mode for key, mode in _POOLINGS.items() if stated.get(key)), stated.get("pooling_mode", "mean"))
        by_use = prompts.get("prompts") or {}
        prefix = by_use.get(prompts.get("default_prompt_name")) or by_use.get("classification") or ""
        # The E5 family states its prefix only on its model cards.
        is_e5 = re.search(r"(^|[/-])e5-(small|base|large)", name.lower())
        return replace(found, pooling=pooling, prefix=prefix or ("query: " if is_e5 else ""))

    @staticmethod
    def of_images(name: str, side: int | None = None) -> "Backbone":
        return _pinned(Backbone(name, side or PHOTO_SIDE))


def embed_texts(texts: Sequence[str], backbone: str | Backbone = TEXT_BACKBONE, *, store: Path | None = None) -> Tensor:
    """Return [n, width] features of unit length. A long text is read in pieces, whose features are averaged.

    Args:
        texts: The texts.
        backbone: A model's name at Hugging Face, or its folder.
        store: A folder that keeps each item's features, so that none is computed twice and an interrupted call resumes.
    """
    backbone = Backbone.of_texts(backbone) if isinstance(backbone, str) else _pinned(backbone)
    order = sorted(range(len(texts)), key=lambda row: len(texts[row]))  # Like lengths need little padding.
    features = _stored([texts[row] for row in order], str.encode, partial(_read_texts, backbone), repr(backbone), store)
    return features[np.argsort(order)]


def embed_images(
    images: Sequence[Image.Image],
    backbone: str | Backbone = IMAGE_BACKBONE,
    *,
    side: int = PHOTO_SIDE,
    store: Path | None = None,
) -> Tensor:
    """Return [n, width] features of RGB images, each scaled to `side` pixels square.

    A transformer gives its class token beside the mean of its patches, and a convolutional network its last map's mean.
    CLIP and timm's networks give their own pooled features. Images are fetched from the sequence a few at a time. The
    other arguments are those of `embed_texts`.
    """

    def content(image: Image.Image) -> bytes:
        return f"{image.mode} {image.size}".encode() + image.tobytes()

    backbone = Backbone.of_images(backbone, side) if isinstance(backbone, str) else _pinned(backbone)
    return _stored(images, content, partial(_read_images, backbone), repr(replace(backbone, deep_range=None)), store)


def _stored(
    items: Sequence[Any], content: Callable[[Any], bytes], read: Callable[[list], Tensor], name: str, store: Path | None
) -> Tensor:
    if not len(items):
        raise ValueError("there is nothing to compute features of")
    if store:
        store.mkdir(parents=True, exist_ok=True)
    rows = []
    with closing(sqlite3.connect(store / "features.sqlite" if store else ":memory:", timeout=60)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)")

        def look_up(key: bytes) -> Any:
            return database.execute("SELECT value FROM features WHERE key = ?", [key]).fetchone()

        for start in tqdm(range(0, len(items), _BATCH), desc="features", unit="batch", leave=False, disable=None):
            batch = [items[row] for row in range(start, min(start + _BATCH, len(items)))]
            keys = [hashlib.sha256(name.encode() + b"\0" + content(item)).digest() for item in batch]
            if missing := {key: item for key, item in zip(keys, batch, strict=True) if not look_up(key)}:
                values = (row.tobytes() for row in read(list(missing.values())).float().numpy())
                with database:
                    database.executemany(
                        "INSERT OR IGNORE INTO features VALUES (?, ?)", zip(missing, values, strict=True)
                    )
            rows += [np.frombuffer(look_up(key)[0], np.float32) for key in keys]
    return torch.from_numpy(np.stack(rows))


def _pinned(backbone: Backbone) -> Backbone:
    """Return the backbone with the version of its files, which keys the store. A folder that has changed is refused."""
    if not (folder := Path(backbone.name)).is_dir():
        return backbone if backbone.version else replace(backbone, version=_latest_commit(backbone.name))
    files = sorted(path for path in folder.resolve().glob("*") if path.suffix in _MODEL_FILES)
    version = _hash(tuple((path, (stat := path.stat()).st_ctime_ns, stat.st_size) for path in files))
    if backbone.version not in ("", version):
        raise ValueError(
            f"the backbone in {folder} has changed since the model was trained. Restore it, or train again"
        )
    return replace(backbone, name=str(folder.resolve()), version=version)


@lru_cache(8)
def _hash(files: tuple[tuple[Path, int, int], ...]) -> str:
    total = hashlib.sha256()
    for path, *_ in files:
        with path.open("rb") as file:
            total.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


@cache
def _latest_commit(name: str) -> str:
    with needing("huggingface_hub", "vision", "pretrained backbones"):
        from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:  # The hub's client has many errors, for a wrong name and for each fault of a network.
        raise ValueError(f"cannot load the backbone {name}: {error}") from error


def _settings(backbone: Backbone, name: str) -> dict[str, Any]:
    """Return one of the model's JSON files, or nothing if it has no such file."""
    path: Any = Path(backbone.name, name)
    if not Path(backbone.name).is_dir():
        from huggingface_hub import errors, hf_hub_download

        try:
            path = Path(hf_hub_download(backbone.name, name, revision=backbone.version))
        except errors.EntryNotFoundError:
            return {}
    return json.loads(path.read_bytes()) if path.is_file() else {}


@cache
def _load(name: str, version: str, preparer: str) -> tuple[Any, Any]:
    with needing("transformers", "vision", "pretrained backbones"):
        import transformers

    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {"trust_remote_code": False} | ({} if Path(name).is_dir() else {"revision": version})
    try:
        with torch.random.fork_rng(devices=[]):  # A run's seed must not depend on whether the store was full.
            network = transformers.AutoModel.from_pretrained(name, use_safetensors=True, **options)
        if hasattr(network.config, "mask_ratio"):  # A masked autoencoder would hide most of each image.
            network.config.mask_ratio = 0.0
        return network.float().eval(), getattr(transformers, preparer).from_pretrained(name, **options)
    except OSError as error:
        raise ValueError(f"cannot load the backbone {name}: {error}") from error


@torch.no_grad()
def _read_texts(backbone: Backbone, texts: list[str]) -> Tensor:
    network, tokenizer = _load(backbone.name, backbone.version, "AutoTokenizer")
    encoder = network.get_encoder() if network.config.is_encoder_decoder else getattr(network, "text_model", network)
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.pad_token or tokenizer.eos_token, "right"
    limit = tokenizer.model_max_length
    if backbone.pieces or limit > 10**6:  # which stands for no stated limit
        positions = getattr(encoder.config, "max_position_embeddings", MAX_TOKENS)
        limit = min(limit if limit <= positions else positions - 2, MAX_TOKENS)
    tokens = tokenizer(
        [backbone.prefix + text for text in texts],
        padding=True,
        truncation=True,
        max_length=limit,
        return_overflowing_tokens=backbone.pieces,
        return_tensors="pt",
    )
    owners, totals = tokens.pop("overflow_to_sample_mapping", torch.arange(len(texts))), []
    for part in torch.arange(len(owners)).split(_BATCH):
        output, mask = encoder(**{key: values[part] for key, values in tokens.items()}), tokens["attention_mask"][part]
        if hasattr(network, "text_model"):
            totals.append(output.pooler_output * mask.sum(1, keepdim=True))
        else:
            totals.append(_pooled(output.last_hidden_state, mask, backbone.pooling))
    pieces = torch.cat(totals)
    return torch.nn.functional.normalize(
        pieces.new_zeros(len(texts), pieces.shape[1]).index_add(0, owners, pieces), dim=1
    )


def _pooled(states: Tensor, mask: Tensor, pooling: str) -> Tensor:
    """Return each piece's vector, times its number of tokens."""
    lengths = mask.sum(1, keepdim=True)
    if pooling == "max":
        return lengths * states.masked_fill(mask[..., None] == 0, -1e9).amax(1)
    if pooling in ("cls", "lasttoken"):
        return lengths * (states[:, 0] if pooling == "cls" else states[torch.arange(len(states)), lengths[:, 0] - 1])
    return (states * mask[..., None]).sum(1)


@torch.no_grad()
def _read_images(backbone: Backbone, images: list[Image.Image]) -> Tensor:
    network, processor = _load(backbone.name, backbone.version, "AutoImageProcessor")
    encoder, side = getattr(network, "vision_model", network), backbone.side
    if timm := getattr(processor, "data_config", None):
        mean, spread = timm["mean"], timm["std"]
        side = timm["input_size"][-1] if network.config.pretrained_cfg.get("fixed_input_size") else side
    else:
        mean, spread = processor.image_mean or 0.0, processor.image_std or 1.0
    resized = (image.convert("RGB").resize((side, side), Image.Resampling.BICUBIC) for image in images)
    pixels = (np.stack([np.asarray(image) for image in resized]) / 255 - mean) / spread
    can_resize = "interpolate_pos_encoding" in inspect.signature(encoder.forward).parameters
    options = {"interpolate_pos_encoding": True} if can_resize and side != encoder.config.image_size else {}
    # Where a CPU computes in bfloat16 it is over twice as fast, and the features turn by under 2 degrees.
    with torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
        output = encoder(torch.from_numpy(pixels).float().permute(0, 3, 1, 2), **options)
    if timm or encoder is not network:
        return output.pooler_output
    states = output.last_hidden_state.float()
    return states.mean((2, 3)) if states.ndim == 4 else torch.cat([states[:, 0], states[:, 1:].mean(1)], dim=1)
