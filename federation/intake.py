"""What every update is held to before any defense sees it."""

from .invitation import Claims

NOT_FINITE = "the update is not finite: it holds NaN or infinity"


class Invalid(ValueError):
    """Why an update cannot be used."""


def check_claims(claims: Claims, most: Claims) -> None:
    if not 1 <= claims.num_examples <= most.num_examples:
        raise Invalid(
            f"it claims {claims.num_examples} samples, but its shard holds {most.num_examples}"
        )
    if not 1 <= claims.steps <= most.steps:
        raise Invalid(f"it claims {claims.steps} steps, outside 1 to {most.steps}")
