from pydantic import Field

from fedsiege.plugins import Stage, Strategy, Trigger, strategy, trigger


@trigger("stripe")
class Stripe(Trigger):
    """A white line along the top of the image."""

    rows: int = Field(1, ge=1, description="The line's thickness, in pixels.")

    def stamp(self, setting, state):
        def mark(images):
            marked = images.clone()
            marked[..., : self.rows, :] = 1.0
            return marked

        return mark


@strategy("blend_in")
class BlendIn(Strategy):
    """Give the poisoned update the length that an honest one would have had."""

    stage = Stage.SCALING
    in_loop = False

    def finish(self, turn, delta):
        weights = slice(turn.trainable)  # BatchNorm's statistics come after them
        delta[weights] *= turn.honest_update[weights].norm() / delta[weights].norm().clamp(1e-12)
        return delta
