"""Text to a unit vector, with a sentence-transformers model of the BERT or XLM-RoBERTa family."""

import json
from pathlib import Path
from typing import Any

import numpy
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

from forgeworks.knowledge.search.embedder.network import Network
from forgeworks.knowledge.search.embedder.weights import Floats, Weights

FIRST_POSITION = {"bert": 0, "xlm-roberta": 2}
MOST_TOKENS = 192
# One model puts unrelated texts at a cosine of 0 and another at 0.8. Measured from the middle of talk that
# is about nothing in particular, they are near 0 in any, so that weights and thresholds outlive the model.
EVERYDAY_TALK = (
    "The train to the coast leaves early on Sunday.",
    "Who won the championship last year?",
    "The doctor told him to rest his knee.",
    "Why do cats sleep so much?",
    "Can you help me with something?",
    "Hello, how are you?",
    "OK, go ahead.",
    "Thanks, that is all for now.",
    "Minha avó faz um bolo de laranja delicioso.",
    "Qual é o rio mais longo do mundo?",
    "O preço do aluguel subiu de novo.",
    "A orquestra tocou até a meia-noite.",
    "Como faço para tirar uma mancha da camisa?",
    "Bom dia, tudo bem com você?",
    "Sim, pode continuar.",
    "Não, deixa assim.",
)


class Encoder:
    def __init__(self, folder: Path) -> None:
        config, weights = _checked(_read(folder / "config.json")), Weights(folder / "model.safetensors")
        self.dimensions: int = config["hidden_size"]
        self._by_first_token = _read(folder / "1_Pooling" / "config.json").get("pooling_mode_cls_token")
        self._tokenizer = _tokenizer(folder / "tokenizer.json")
        self._words = weights.mapped("embeddings.word_embeddings.weight")
        positions = weights["embeddings.position_embeddings.weight"][FIRST_POSITION[config["model_type"]] :]
        self._positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
        self._network = Network(config, weights)
        self._middle = numpy.mean([self.as_published(text) for text in EVERYDAY_TALK], axis=0)

    def encode(self, text: str) -> Floats:
        return _unit(self.as_published(text) - self._middle)

    def as_published(self, text: str) -> Floats:
        tokens = self._tokenizer.encode(text).ids
        states = self._network.run(self._words[tokens].astype(numpy.float32) + self._positions[: len(tokens)])
        return _unit(states[0] if self._by_first_token else states.mean(axis=0))


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def _checked(config: dict[str, Any]) -> dict[str, Any]:
    family, positions = config.get("model_type"), config.get("position_embedding_type", "absolute")
    if family not in FIRST_POSITION or (config.get("hidden_act"), positions) != ("gelu", "absolute"):
        raise ValueError(f"this {family} model is not a plain BERT or XLM-RoBERTa")
    return config


def _tokenizer(path: Path) -> CompiledTokenizer:
    tokenizer = Tokenizer.from_file(path)
    tokenizer.padding, tokenizer.truncation = None, Truncation(MOST_TOKENS)
    return tokenizer.compile()


def _unit(vector: Floats) -> Floats:
    return vector / numpy.linalg.norm(vector)
