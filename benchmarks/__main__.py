"""Time every stage, system and interface beside the peers, and print Markdown tables."""

import argparse
import importlib
import json
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks import machine, rows
from benchmarks.bench import Bench
from benchmarks.timing import ROOT

STAGES = (
    *("gmm", "frontend", "trials", "kernels", "subspace", "metrics", "systems"),
    *("pipeline", "resemblyzer", "experiment", "gallery", "service", "scale"),
)
_STANDALONE = ("gallery", "service")  # these make their own voices
_USUAL_CORPUS = ROOT.parent / "shared" / "speech" / "wide"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(STAGES))
    parser.add_argument(
        "--corpus",
        type=Path,
        metavar="DIR",
        default=_USUAL_CORPUS if _USUAL_CORPUS.is_dir() else None,
        help="holds background.tsv, eval.tsv and eval-trials.tsv; otherwise voices are synthetic",
    )
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it all runs")
    parser.add_argument("--json", type=Path, metavar="FILE", help="written as each stage ends")
    parser.add_argument(
        "--frames", type=int, default=1000, metavar="N", help="of each recording in `scale`"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(STAGES):
        parser.error(f"no stage {', '.join(sorted(unknown))}; choose from {', '.join(STAGES)}")
    if arguments.corpus and not (arguments.corpus / "background.tsv").is_file():
        parser.error(f"{arguments.corpus} holds no background.tsv")
    return arguments


def _run(name: str, bench: Bench) -> dict:
    """A stage that fails keeps the rows that it gave, and the others still run."""
    start, result = time.perf_counter(), {"method": "", "rows": []}
    try:
        stage = importlib.import_module(f"benchmarks.{name}")
        result["method"] = stage.__doc__.strip()
        with bench.scratch():
            for row in stage.run(bench.quick if name in _STANDALONE else bench):
                result["rows"].append(row)
    except Exception as error:
        traceback.print_exc()
        result["error"] = str(error) or repr(error)
    result["seconds"] = time.perf_counter() - start
    print(f"\n## {name} ({result['seconds']:.0f} s)\n\n{result['method']}\n")
    print(rows.table(result["rows"]), flush=True)
    if "error" in result:
        print(f"\n**Failed:** {result['error'].splitlines()[0]}", flush=True)
    return result


def main() -> int:
    arguments = _arguments()
    with tempfile.TemporaryDirectory(prefix="supervox-benchmark-") as folder:
        os.environ["SUPERVOX_CACHE"] = f"{folder}/cache"
        bench = Bench(Path(folder), arguments.corpus, arguments.quick, arguments.frames)
        setting = machine.describe() | {"corpus": bench.label}
        print("# Benchmark\n", *(f"- {key}: {value}" for key, value in setting.items()), sep="\n")
        stages = {}
        for name in arguments.stages or STAGES:
            stages[name] = _run(name, bench)
            if arguments.json:
                document = {"setting": setting, "stages": stages}
                arguments.json.write_text(json.dumps(document, indent=1, default=float))
    return int(any("error" in stage for stage in stages.values()))


if __name__ == "__main__":
    sys.exit(main())
