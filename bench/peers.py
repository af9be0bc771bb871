"""Other ways to get a text's mean embedding from the same weights, each on one core."""

import copy
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import torch
from transformers import AutoTokenizer, pipeline

from harken.featurize.encoder.batching import fastest_dtype, pad
from harken.featurize.encoder.hub import Pretrained
from harken.featurize.encoder.pretrained import Embedder

# Both runtimes would report their use to their makers.
sys.modules["openvino_telemetry"] = None
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Peer = Callable[[list[str], int], np.ndarray]
"""From texts and a batch size."""
PIPELINE = "transformers.pipeline"


def peers(checkpoint: Pretrained, folder: Path) -> Iterator[tuple[str, Peer]]:
    """Those in bf16 take part where the CPU multiplies in it."""
    has_bf16 = fastest_dtype(torch.device("cpu")) == torch.bfloat16
    tokenizer, embedder = AutoTokenizer.from_pretrained(checkpoint.folder), Embedder(checkpoint)
    example = tokenizer(["A first text.", "Another."], padding=True, return_tensors="pt")
    inputs = example.input_ids, example.attention_mask
    yield PIPELINE, _pipeline(checkpoint)
    yield "sentence-transformers", _sentence_transformers(checkpoint, torch.float32)
    for name, run in _onnx_runtime(embedder.eval(), inputs, folder):
        yield name, _in_order(tokenizer, run)
    yield "OpenVINO", _in_order(tokenizer, _openvino(embedder, inputs, "f32"))
    if has_bf16:
        yield "sentence-transformers, bf16", _sentence_transformers(checkpoint, torch.bfloat16)
        yield "OpenVINO, bf16", _in_order(tokenizer, _openvino(embedder, inputs, "bf16"))


def _pipeline(checkpoint: Pretrained) -> Peer:
    """It does not pool, and its padding must be left out of the mean."""
    own = pipeline("feature-extraction", str(checkpoint.folder), device="cpu")
    length = cache(lambda text: len(own.tokenizer.encode(text)))

    def run(texts: list[str], size: int) -> np.ndarray:
        states = own(texts, batch_size=size, return_tensors=True)
        pairs = zip(states, map(length, texts), strict=True)
        return np.stack([each[0, :tokens].mean(0) for each, tokens in pairs])

    return run


def _sentence_transformers(checkpoint: Pretrained, dtype: torch.dtype) -> Peer:
    from sentence_transformers import SentenceTransformer

    whole = SentenceTransformer(str(checkpoint.folder), device="cpu")
    own = SentenceTransformer(modules=list(whole)[:2], device="cpu").to(dtype)  # Not normalised.
    return lambda texts, size: own.encode(texts, batch_size=size)


def _onnx_runtime(
    embedder: Embedder, inputs: tuple, folder: Path
) -> Iterator[tuple[str, Callable]]:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    onnxruntime.disable_telemetry_events()
    plain, int8 = str(folder / "plain.onnx"), str(folder / "int8.onnx")
    axes = {name: {0: "texts", 1: "tokens"} for name in ("ids", "mask")}
    # It runs this form fastest: faster than torch's fused attention, or its own optimizer's.
    (eager := copy.deepcopy(embedder)).model.set_attn_implementation("eager")
    torch.onnx.export(eager, inputs, plain, input_names=[*axes], dynamic_axes=axes, dynamo=False)
    quantize_dynamic(plain, int8, op_types_to_quantize=["MatMul"], per_channel=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for name, path in {"ONNX Runtime": plain, "ONNX Runtime, int8": int8}.items():
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        yield name, lambda ids, mask, own=session: own.run(None, {"ids": ids, "mask": mask})[0]


def _openvino(embedder: Embedder, inputs: tuple, precision: str) -> Callable:
    import openvino

    model = openvino.convert_model(embedder, example_input=inputs)
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": precision}
    compiled = openvino.compile_model(model, "CPU", settings)
    return lambda ids, mask: compiled([ids, mask])[0]


def _in_order(tokenizer: Callable, run: Callable) -> Peer:
    """The two runtimes leave batching to their user. This one pads as little as it can."""

    def batched(texts: list[str], size: int) -> np.ndarray:
        ids = tokenizer(texts)["input_ids"]
        order = np.argsort([len(each) for each in ids])
        rows = []
        for start in range(0, len(ids), size):
            own, mask = pad(
                [ids[row] for row in order[start : start + size]], tokenizer.pad_token_id
            )
            rows.append(run(own.numpy(), mask.long().numpy()))
        return np.concatenate(rows)[order.argsort()]

    return batched
