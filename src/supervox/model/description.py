"""A model's facts, for `supervox info`."""

from typing import Any

import msgspec

from supervox.model.model import Model
from supervox.model.storage import FORMAT
from supervox.model.subsystem import Subsystem


def _subsystem(subsystem: Subsystem) -> dict[str, Any]:
    recipe = subsystem.recipe
    return {
        "method": recipe.method["name"],
        "dimensions": subsystem.dimensions,
        "gaussians": recipe.ubm.gaussians if recipe.method_class.uses_ubm else None,
        "by_gender": recipe.ubm.by_gender,
        "normalisation": recipe.normalisation.kind,
    }


def facts(model: Model) -> dict[str, Any]:
    ensembles = [
        {
            "rate": ensemble.rate or None,
            "subsystems": [_subsystem(subsystem) for subsystem in ensemble.subsystems],
            "calibrations": [
                {
                    "bandwidths": condition,
                    "speakers": calibration.speakers,
                    "shortest_seconds": calibration.shortest,
                    "llr_bounds": calibration.bounds,
                    "least_false_accept_rate": calibration.false_accepts[-1],
                }
                for condition, calibration in ensemble.calibrations.items()
            ],
        }
        for ensemble in model.ensembles
    ]
    return model.describe() | {
        "description": model.recipe.description,
        "format": FORMAT,
        "sha256": model.sha256,
        "rate": ensembles[0]["rate"],
        "ensembles": ensembles,
        "recipe": msgspec.to_builtins(model.recipe),
    }


def as_text(facts: dict[str, Any]) -> str:
    lines = [
        "{name}: {description}",
        "Trained on {trained_on}; {calibration}.",
        "Made by supervox {version}, in format {format}. SHA-256 {sha256}",
    ]
    lines = [line.format(**facts) for line in lines]
    for ensemble in facts["ensembles"]:
        lines.append(f"At {ensemble['rate']} Hz:" if ensemble["rate"] else "On ready-made frames:")
        for each in ensemble["subsystems"]:
            size = f", {each['gaussians']} Gaussians" if each["gaussians"] else ""
            size += " for each gender" if each["by_gender"] else ""
            lines.append(
                f"  {each['method']}: {each['dimensions']} dimensions{size}, "
                f"normalisation {each['normalisation']}"
            )
        for each in ensemble["calibrations"]:
            low, high = each["llr_bounds"]
            lines.append(
                f"  {' against '.join(each['bandwidths'])}: ratios from {low:.1f} to {high:.1f}, "
                f"at least {max(each['shortest_seconds']):g} s of speech, "
                f"false-accept rates down to {each['least_false_accept_rate']:.2g}"
            )
    return "\n".join(lines)
