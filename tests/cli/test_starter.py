"""The model that ships, on real speech in the forms that users bring."""

import csv
import json

import pytest

import supervox
from supervox.model.storage import STARTER

LOSSLESS_WIDEBAND = """
    wav-pcm_24.wav wav-float.wav wav-extensible.wav wav-rf64.wav stereo-same.flac
    stereo-left-silent.flac quiet.flac dc-offset.flac padded-with-zeros.flac apple.aiff apple.caf
    sphere-pcm.sph streamed-size-zero.wav streamed-size-max.wav REALLY-SPHERE.WAV
"""


def test_it_is_small_and_covers_every_pair_of_bandwidths():
    assert STARTER.stat().st_size <= 25_000_000
    model, kinds = supervox.load(), ("wide", "narrow")
    rates = [model.ensembles[model.route(a, b)[0]].rate for a in kinds for b in kinds]
    assert rates == [16000, 8000, 8000, 8000]


def test_every_form_of_audio_gives_what_it_should(shared, cli):
    folder = shared / "audio-forms"

    def compare(name, *options):
        return cli("compare", folder / "a-other-session.flac", folder / name, "--json", *options)

    def llr(name, *options):
        return json.loads(compare(name, *options)[1])["llr"]

    same, other = llr("a.wav"), llr("b.wav")
    with (folder / "expected.tsv").open() as table:
        rows = [(row["file"], row["expected"]) for row in csv.DictReader(table, delimiter="\t")]
    for name, expected in rows:
        if expected.startswith("error: "):
            status, _, message = compare(name)
            assert status == 2, name
            assert name in message
            assert expected.removeprefix("error: ") in " ".join(message.split())
        elif "channel 2" in expected:
            status, _, message = compare(name)
            assert (status, "channel" in message) == (2, True), name
            assert llr(name, "--channel", 1) >= other + 3, name
            assert llr(name, "--channel", 2) < 0, name
        elif expected == "speaker a":
            assert llr(name) >= other + 3, name
    for name in LOSSLESS_WIDEBAND.split():
        assert llr(name) == pytest.approx(same, abs=1), name
