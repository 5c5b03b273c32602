import numpy as np

import supervox


def test_selected_psk_scores_correlate_with_exact_ones_on_real_speech(shared):
    """The paper's UBM size, on part of one gender. Exact means no selection and every frame."""
    folder = shared / "speech" / "wide"
    background, recordings = (
        [each for each in supervox.read_recordings(folder / name) if each.gender == "f"]
        for name in ("background.tsv", "eval.tsv")
    )
    enrolled = [each.id for each in recordings if each.id.endswith("enrol")][:16]
    tests = [each.id for each in recordings if each.id.endswith("-00")][:24]
    trials = [(enrol, test) for enrol in enrolled for test in tests]

    def scores(**settings):
        model = supervox.train(
            background[::4][:60], "psk", settings={"by_gender": False, **settings}
        )
        assert model.ensembles[0].subsystems[0].recipe.ubm.gaussians == 512
        return model.score(recordings, trials)["score"]

    assert np.corrcoef(scores(), scores(selected=0, background_frames=0))[0, 1] >= 0.999
