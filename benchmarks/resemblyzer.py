"""The starter model against Resemblyzer, decoding included.

For the trials, ours is the whole `supervox score` process with an empty cache. Resemblyzer reads
and embeds on one process a core, on a sample of the recordings, and is scaled by their length.
A comparison is a whole process on both sides, and Resemblyzer's stands for its start-up.
"""

from collections.abc import Iterator

import supervox
from benchmarks import in_peer, peers
from benchmarks.bench import Bench, decoded
from benchmarks.rows import Row, race
from benchmarks.systems import best_compare
from benchmarks.timing import process

_EVERY = 7
_COMPARE = """
import sys
from resemblyzer import VoiceEncoder, preprocess_wav
encoder = VoiceEncoder("cpu", verbose=False)
first, second = (encoder.embed_utterance(preprocess_wav(path)) for path in sys.argv[1:])
print(first @ second)
"""


def run(bench: Bench) -> Iterator[Row]:
    corpus, scores, trials = bench.corpus, bench.folder / "scores.tsv", bench.corpus.trial_table()
    bench.compile("starter")
    ours = bench.cold("score", "starter", corpus.evaluation, corpus.trials, "-o", scores)
    eer = bench.cold("evaluate", scores, "--json").result["eer"]

    used = {*trials["enrol"], *trials["test"]}
    recordings = [each for each in supervox.read_recordings(corpus.evaluation) if each.id in used]
    lengths = [audio.seconds for audio in decoded(recordings)]
    # Evenly through the lengths, longest first so that the cores finish together.
    sample = sorted(range(len(lengths)), key=lambda i: -lengths[i])[_EVERY // 2 :: _EVERY]
    paths = [str(recordings[index].path) for index in sample]
    seconds = peers.call("resemblyzer", in_peer.resemblyzer_embeddings, paths=paths)
    share = sum(lengths[index] for index in sample) / sum(lengths)
    embedding, start_up = seconds and seconds / share, None
    pair = bench.speech(5), bench.speech(5, side=1)
    if programs := peers.programs("resemblyzer"):
        command = programs / "python", "-c", _COMPARE, *pair
        start_up = min(process(*command).seconds for _ in range(2))

    what = f"{len(trials):,} trials, {sum(lengths) / 60:.0f} min of audio"
    note = f"Resemblyzer scaled from {len(sample)} files, {share:.0%}; our EER {eer:.2%}"
    whole = embedding and start_up and embedding + start_up
    yield race(what, ours.seconds, {"Resemblyzer": whole}, goal=4, note=note)
    yield race(f"{what}, less Resemblyzer's start-up", ours.seconds, {"Resemblyzer": embedding})
    comparison = best_compare(*pair).seconds
    yield race("Comparing two 5 s files", comparison, {"Resemblyzer": start_up}, goal=2)
