"""A question's options as a tree of tokens.

An option's probability is the product of the model's choices at the forks on its way, each renormalised over the
tokens that lead to some option. So options may share first tokens, and long ones are not penalised.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wayside.core.errors import WaysideError
from wayside.models.vlm import Message, conversation

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Fork:
    path: Tokens  # of the answer so far
    branches: dict[int, list[int]]  # for each next token, the options that it leads to


def forks_of(options: Sequence[str], tokenize: Callable[[list[Message]], list[int]]) -> list[Fork]:
    """Each fork comes after those above it. `tokenize` ends where the model would go on writing."""
    start = len(tokenize(conversation([], "?")))
    # The full stop parts "Warning" from "Warning bend".
    answers = [tuple(tokenize(conversation([], "?", f"{option}."))[start:]) for option in options]
    nodes: dict[Tokens, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, answer in enumerate(answers):
        for depth, token in enumerate(answer):
            nodes[answer[:depth]][token].append(index)
    for option, answer in zip(options, answers, strict=True):
        if answer in nodes or answers.count(answer) > 1:
            raise WaysideError(f"The VLM cannot tell the option {option!r} from another. Rename one of them.")
    return [Fork(path, dict(branches)) for path, branches in nodes.items() if len(branches) > 1]


class TokenTree:
    """Token sequences that share beginnings, laid out as one sequence in which each token knows its parent."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.parents: list[int] = []
        self._places: dict[tuple[int, int], int] = {}

    def add(self, tokens: Sequence[int], after: int = -1) -> int:
        """The place of the last of `tokens`, which follow the token at `after`."""
        for token in tokens:
            if (after, token) not in self._places:
                self._places[after, token] = len(self.tokens)
                self.tokens.append(token)
                self.parents.append(after)
            after = self._places[after, token]
        return after
