from collections import defaultdict

import supervox
from supervox import Gallery


def test_thirty_enrolled_speakers_and_ten_strangers(shared, tmp_path):
    """Every fourth speaker is a stranger. The others enrol one session, and the rest is tested."""
    by_speaker = defaultdict(list)
    for recording in supervox.read_recordings(shared / "speech" / "wide" / "eval.tsv"):
        by_speaker[recording.speaker].append(recording)
    gallery, own, strangers = Gallery(tmp_path / "g"), [], []
    for number, (name, recordings) in enumerate(sorted(by_speaker.items())):
        tests = [each for each in recordings if not each.id.endswith("enrol")]
        if number % 4 == 3:
            strangers += tests
            continue
        enrolment = next(each for each in recordings if each.id.endswith("enrol"))
        gallery.enroll(name, enrolment.path)
        own += [each for each in tests if each.session != enrolment.session]
    named = [gallery.identify(each.path).speaker == each.speaker for each in own]
    accepted = [bool(gallery.identify(each.path)) for each in strangers]
    print(f"named {sum(named)} of {len(named)}; accepted {sum(accepted)} of {len(accepted)}")
    assert len(gallery.speakers()) == 30
    assert sum(named) >= 0.8 * len(named)
    assert sum(accepted) <= 0.05 * len(accepted)
