"""From audio to scores: `jfa` against Kaldi's i-vector pipeline.

Ours is `supervox train` and `score` with an empty cache, decoding included. Kaldi starts from WAV
files. As in its recipes, it takes 20 MFCCs with two orders of deltas, a sliding mean and energy
voice detection; then a diagonal UBM of 512 Gaussians from 20 iterations on 300,000 frames, 5
extractor iterations at 200 dimensions, and PLDA. It computes features and posteriors only once.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import supervox
from benchmarks import kaldi
from benchmarks.bench import RATE, Bench, decoded
from benchmarks.rows import Row, race
from benchmarks.timing import CORES, once
from supervox.corpus.recording import Recording
from supervox.synthetic import write_wav

_FEATURES = """
compute-mfcc-feats --dither=0 --num-ceps=20 scp:PART.JOB.scp ark:PART.JOB.mfcc
compute-vad --vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5 ark:PART.JOB.mfcc ark:JOB.vad
add-deltas --delta-window=3 ark:PART.JOB.mfcc ark:- |
    apply-cmvn-sliding --center=true --cmn-window=300 ark:- ark:- |
    select-voiced-frames ark:- ark,s,cs:JOB.vad ark:PART.JOB.ark
"""
_EXTRACT = """
ivector-extract --compute-objf-change=false extractor ark:PART.JOB.ark ark,s,cs:PART.JOB.post \
    ark:PART.JOB.ivectors
"""
_BACK_END = """
ivector-mean ark:background.ivectors mean
for part in background eval; do
    ivector-subtract-global-mean mean ark:$part.ivectors ark:- |
        ivector-normalize-length ark:- ark:$part.normalised
done
ivector-compute-plda ark:spk2utt ark:background.normalised plda
ivector-plda-scoring plda ark:eval.normalised ark:eval.normalised trials scores
"""
_PARTS = ("background", "eval")


def _write_audio(tools: kaldi.Kaldi, part: str, recordings: Sequence[Recording]) -> dict[str, str]:
    """Give each recording's key. Kaldi wants keys sorted, and free of spaces."""
    keys = [f"{part}{index:07d}" for index in range(len(recordings))]
    for key, audio in zip(keys, decoded(recordings), strict=True):
        write_wav(tools.folder / f"{key}.wav", audio.at(RATE), RATE)
    for job in kaldi.JOBS:
        tools.write_lines(f"{part}.{job}.scp", [f"{key} {key}.wav" for key in keys[job::CORES]])
    return {recording.id: key for recording, key in zip(recordings, keys, strict=True)}


def _ivectors(tools: kaldi.Kaldi, gaussians: int, frames: int, rank: int) -> None:
    for part in _PARTS:
        tools.each(_FEATURES.replace("PART", part))
    tools.run(
        f"gmm-global-init-from-feats --num-threads={CORES} --num-iters=20 --num-frames={frames} "
        f"--num-gauss={gaussians} --num-gauss-init={gaussians // 2} "
        f"'ark:cat {kaldi.every('background.JOB.ark')} |' ubm"
    )
    tools.prepare_extractor("ubm", "background", rank)
    for _ in range(5):
        tools.train_extractor("background")
    tools.align("ubm", "eval")
    for part in _PARTS:
        tools.each(_EXTRACT.replace("PART", part))
        tools.run(f"cat {kaldi.every(f'{part}.JOB.ivectors')} > {part}.ivectors")
    tools.run(_BACK_END)


def _kaldi(bench: Bench, tools: kaldi.Kaldi) -> tuple[float, float]:
    """Its seconds and its EER."""
    background, trials = (
        supervox.read_recordings(bench.corpus.background),
        bench.corpus.trial_table(),
    )
    keys, speakers = _write_audio(tools, "background", background), {}
    for recording in background:
        speakers.setdefault(recording.speaker, []).append(keys[recording.id])
    lines = [f"s{index:07d} {' '.join(own)}" for index, own in enumerate(speakers.values())]
    tools.write_lines("spk2utt", lines)
    keys = _write_audio(tools, "eval", supervox.read_recordings(bench.corpus.evaluation))
    tools.write_lines("trials", [f"{keys[a]} {keys[b]}" for a, b in trials["enrol", "test"].rows()])

    seconds = once(partial(_ivectors, tools, *bench.size((512, 300_000, 200), (32, 20_000, 20))))
    scores = [float(line.split()[2]) for line in (tools.folder / "scores").read_text().splitlines()]
    return seconds, supervox.evaluate(scores, trials["label"] == "target").eer


def run(bench: Bench) -> Iterator[Row]:
    ours = bench.system("jfa")
    theirs, note = None, f"EER {ours.eer:.2%}"
    if tools := kaldi.find(bench.folder):
        theirs, eer = _kaldi(bench, tools)
        note += f"; Kaldi's {eer:.2%}"
    seconds = ours.train.seconds + ours.score.seconds
    yield race("Audio to scores", seconds, {"Kaldi": theirs}, goal=5, note=note)
