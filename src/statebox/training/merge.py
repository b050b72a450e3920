"""Turn a checkpoint into a model that stands alone."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from statebox.arguments import StrPath
from statebox.errors import InputError, did_you_mean
from statebox.training.chat import ChatFormat
from statebox.training.extras import require_training
from statebox.training.folders import last_checkpoint, record_of, write_record

_DTYPES = ("float32", "bfloat16", "float16")


def merge(checkpoint: StrPath, out: StrPath, *, dtype: str = "float32") -> Path:
    """Write whole weights, with the tokenizer and the template of training, to the new folder `out`.

    `checkpoint` is one checkpoint, or a training folder, which stands for its latest.
    """
    source, target = Path(checkpoint).expanduser().resolve(), Path(out).expanduser()
    if dtype not in _DTYPES:
        raise InputError(f"There is no dtype {dtype!r}. {did_you_mean(dtype, _DTYPES)}")
    source = latest[1] if (latest := last_checkpoint(source)) else source
    if not any((source / name).is_file() for name in ("config.json", "adapter_config.json")):
        raise InputError(f"{checkpoint} holds no checkpoint. Give the folder that `statebox train` wrote.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{out} is not an empty folder. Give --out another name.")
    require_training()
    write_model(source, target, dtype)
    if record := record_of(source):
        write_record(target, record)
    return target


def write_model(checkpoint: Path, out: Path, dtype: str = "float32") -> None:
    import torch
    from peft import PeftModel

    from statebox.training.loading import load_tokenizer, load_weights, share_stops

    if (adapter := checkpoint / "adapter_config.json").is_file():
        base = json.loads(adapter.read_bytes())["base_model_name_or_path"]
        weights = PeftModel.from_pretrained(load_weights(base, "float32"), checkpoint).merge_and_unload()
    else:
        weights = load_weights(str(checkpoint), "float32")
    tokenizer = load_tokenizer(str(checkpoint))
    share_stops(weights, ChatFormat(tokenizer))
    weights.config.use_cache = True  # The trainer turns it off.
    try:
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=out) as draft:
            weights.to(getattr(torch, dtype)).save_pretrained(draft)
            tokenizer.save_pretrained(draft)
            # The config comes last, so that a folder that has one is whole.
            for path in sorted(Path(draft).iterdir(), key=lambda path: path.name == "config.json"):
                path.replace(out / path.name)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
