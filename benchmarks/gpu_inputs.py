"""Models with random weights and simulated text, for the tests and benchmarks of a node without a network."""

import numpy as np
import pandas as pd
import tokenizers
import torch
import transformers

SPECIAL = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}


class Language:
    """Invented words, each one token, which follow Zipf's law in no order. `known` words have tokens too."""

    def __init__(self, n_words, known=()):
        self.words, self.rng = np.array([f"w{rank}" for rank in range(n_words)]), np.random.default_rng(0)
        self.tokens = list(dict.fromkeys([*SPECIAL.values(), ".", *self.words.tolist(), *known]))
        self._bounds = np.cumsum(1 / np.arange(1, n_words + 1))

    def texts(self, count, length):
        """Sentences of half to one and a half times `length` words."""
        lengths = self.rng.integers(length // 2, length * 3 // 2, count, endpoint=True)
        ranks = np.searchsorted(self._bounds, self.rng.uniform(0, self._bounds[-1], lengths.sum()))
        return [" ".join(words) + " ." for words in np.split(self.words[ranks], np.cumsum(lengths)[:-1])]

    def save_model(self, folder, family, dtype=torch.float32, **sizes):
        """BERT with its pretraining heads, or a causal model. Its sizes are transformers' defaults but for `sizes`."""
        vocabulary = {token: number for number, token in enumerate(self.tokens)}
        core = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="[UNK]"))
        core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
        head, names = transformers.AutoModelForCausalLM, ["input_ids", "attention_mask"]
        if family == "bert":
            head, names = transformers.AutoModelForPreTraining, [*names, "token_type_ids"]
            core.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        roles = {f"{role}_token": token for role, token in SPECIAL.items()}
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=core, model_input_names=names, **roles
        )
        tokenizer.save_pretrained(folder)
        torch.manual_seed(0)
        head.from_config(transformers.AutoConfig.for_model(family, **sizes), dtype=dtype).save_pretrained(
            folder
        )
        return folder

    def labelled(self, count, lengths, n_labels):
        """A classifier's examples: one sentence or two, of these mean lengths."""
        names = ["sentence"] if len(lengths) == 1 else ["sentence1", "sentence2"]
        texts = {name: self.texts(count, length) for name, length in zip(names, lengths, strict=True)}
        return pd.DataFrame(texts).assign(label=np.arange(count) % n_labels)

    def questions(self, count, length):
        """Each is answered by its passage's first word."""
        passages = self.texts(count, length)
        answers = [[{"text": passage.split()[0], "answer_start": 0}] for passage in passages]
        return pd.DataFrame({"question": self.texts(count, 10), "context": passages, "answers": answers})

    def save_treebank(self, path, count, length):
        """Random trees and tags, in four documents."""
        lines = []
        for number, text in enumerate(self.texts(count, length)):
            lines += [] if number % (count // 4) else ["# newdoc"]
            for place, word in enumerate(text.split(), 1):
                head, tag = self.rng.integers(1, place) if place > 1 else 0, f"T{self.rng.integers(40)}"
                lines.append(f"{place}\t{word}\t_\tX\t{tag}\t_\t{head}\tdep\t_\t_")
            lines.append("")
        path.write_text("\n".join(lines) + "\n")
        return path
