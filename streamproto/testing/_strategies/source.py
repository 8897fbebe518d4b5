"""The `Source` whose choices Hypothesis makes, and can therefore shrink."""

from collections.abc import Sequence

import attrs
from hypothesis import strategies as st


@attrs.frozen
class HypothesisSource:
    """Draws with the `draw` function of the current example. `delta_lists` has the deltas of one value."""

    draw: st.DrawFn
    delta_lists: st.SearchStrategy[list[str]]

    def draw_integer(self, minimum: int, maximum: int) -> int:
        return self.draw(st.integers(minimum, maximum))

    def draw_boolean(self) -> bool:
        return self.draw(st.booleans())

    def draw_choice[Choice](self, choices: Sequence[Choice]) -> Choice:
        return self.draw(st.sampled_from(choices))

    def draw_choices[Choice](self, choices: Sequence[Choice], min_count: int, max_count: int) -> list[Choice]:
        return self.draw(st.lists(st.sampled_from(choices), min_size=min_count, max_size=max_count))

    def draw_deltas(self) -> list[str]:
        return self.draw(self.delta_lists)
