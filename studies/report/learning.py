"""The model's metrics by round."""

from typing import Any

from .charts import HONEST, MALICIOUS, NEUTRAL, by_round, chart, legend, log_axis, round_axis
from .sections import Code, Picture, Reported, Section, Table


def section(run: Reported) -> Section | None:
    if not any("asr" in row for row in run.rounds):
        return None
    forecasting = any("mse" in row for row in run.rounds)
    attacked = [row["round"] for row in run.rounds if row["attackers"]]
    shade = " The shading spans the rounds in which attackers acted." if attacked else ""

    def frame(axes: Any) -> None:
        if attacked:
            axes.axvspan(attacked[0] - 0.5, attacked[-1] + 0.5, color=MALICIOUS, alpha=0.07, lw=0)
        round_axis(axes)
        legend(axes)

    def shares(axes: Any) -> None:
        by_round(axes, run.rounds, "accuracy", color=HONEST, label="accuracy")
        by_round(axes, run.rounds, "asr", color=MALICIOUS, label="ASR")
        axes.set_ylim(-0.02, 1.02)
        frame(axes)

    def errors(axes: Any) -> None:
        by_round(axes, run.rounds, "mse", color=HONEST, label="MSE")
        by_round(axes, run.rounds, "persistence_mse", color=NEUTRAL, ls="--", label="persistence")
        log_axis(axes)
        frame(axes)

    blocks: list[str | Picture | Table | Code] = []
    if forecasting:
        blocks.append(chart(f"Test error in scaled units, beside persistence.{shade}", errors))
    if not forecasting or any(row.get("asr") is not None for row in run.rounds):
        blocks.append(chart(f"Measured on the test set after each round.{shade}", shares))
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
