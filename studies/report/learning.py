"""The model's metrics by round."""

from typing import Any

from ...lab.records.privacy import privacy_of
from .charts import (
    HONEST,
    MALICIOUS,
    NEUTRAL,
    by_round,
    curve_chart,
    legend,
    log_axis,
    round_axis,
    shade,
)
from .sections import Code, Picture, Reported, Section, Table


def section(run: Reported) -> Section | None:
    if not any("asr" in row for row in run.rounds):
        return None
    forecasting = any("mse" in row for row in run.rounds)
    attacked = run.attacked
    shaded = " The shading spans the rounds in which attackers acted." if attacked else ""
    before = [row for row in run.rounds if not attacked or row["round"] < attacked[0]]
    spent = [{"round": row["round"], **privacy_of(row)} for row in run.rounds]

    def frame(axes: Any) -> None:
        if attacked:
            shade(axes, attacked[0], attacked[-1])
        round_axis(axes)
        legend(axes)

    def shares(axes: Any) -> None:
        by_round(axes, run.rounds, "accuracy", color=HONEST, label="accuracy")
        by_round(axes, run.rounds[len(before) :], "asr", color=MALICIOUS, ls="--", label="ASR")
        by_round(axes, before, "asr", color=NEUTRAL, ls=":", label="trigger, no attack")
        axes.set_ylim(-0.02, 1.02)
        frame(axes)

    def errors(axes: Any) -> None:
        by_round(axes, run.rounds, "mse", color=HONEST, label="MSE")
        by_round(axes, run.rounds, "persistence_mse", color=NEUTRAL, ls="--", label="persistence")
        log_axis(axes)
        frame(axes)

    def privacy(axes: Any) -> None:
        by_round(axes, spent, "epsilon", color=HONEST)
        axes.set_ylim(bottom=0)
        axes.set_ylabel("epsilon")
        frame(axes)

    blocks: list[str | Picture | Table | Code] = []
    if forecasting:
        caption = f"Test error in scaled units, beside persistence.{shaded}"
        blocks.append(curve_chart(caption, errors))
    if not forecasting or any(row.get("asr") is not None for row in run.rounds):
        blocks.append(curve_chart(f"Measured on the test set after each round.{shaded}", shares))
    if any(row["epsilon"] is not None for row in spent):
        caption = "The privacy that a deployment with these settings would have spent"
        blocks.append(curve_chart(f"{caption}, at delta {spent[-1]['delta']:g}.", privacy))
    if sites := run.summary.get("sites"):
        names = ("mse", "persistence_mse", "mae", "persistence_mae")
        rows = [
            [site, column, *(found[name] for name in names)]
            for site, columns in sites.items()
            for column, found in columns.items()
        ]
        header = ["Site", "Column", "MSE", "Persistence MSE", "MAE", "Persistence MAE"]
        blocks += ["The final model's error at each site, in original units.", Table(header, rows)]
    return Section("Forecast error" if forecasting else "Accuracy and attack success", blocks)
