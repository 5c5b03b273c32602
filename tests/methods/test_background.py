from dataclasses import replace

import numpy as np
import plain_gmm
from hypothesis import given
from hypothesis import strategies as st


def background(lengths):
    """Every frame holds its speaker's number and its recording's."""
    speakers = [
        [np.tile(np.float32([speaker, take]), (length, 1)) for take, length in enumerate(own)]
        for speaker, own in enumerate(lengths)
    ]
    return plain_gmm.background(speakers)


def test_a_sample_is_shared_among_the_speakers():
    data = background([[1] * 20, [1] * 2, [1] * 6])
    assert np.bincount(data.speakers[data.sample(10, seed=0)]).tolist() == [4, 2, 4]
    assert data.sample(0, seed=0).tolist() == list(range(28))


@given(
    st.lists(st.lists(st.integers(1, 300), min_size=1, max_size=4), min_size=1, max_size=6),
    st.integers(1, 2000),
)
def test_frames_are_shared_among_the_speakers_up_to_the_cap(lengths, most):
    shards, count = background(lengths).frame_shards(most, seed=0)
    frames = np.concatenate([shard.load()["frames"] for shard in shards])
    spoken, taken = np.array(list(map(sum, lengths))), np.bincount(frames[:, 0].astype(int))
    assert min(most, spoken.sum()) <= count == len(frames) <= most + sum(map(len, lengths))
    assert (taken >= np.minimum(spoken, taken.max() - 4)).all()


def test_sums_see_each_speaker_whole_and_none_who_is_held_out():
    def seen(shard, speakers):
        assert [frames[0, 0] for frames in shard["frames"]] == speakers.tolist()
        return [speakers]

    shards = replace(background([[1] * 7] * 50), without=frozenset({0, 20, 49})).total(seen)
    assert len(shards) > 1
    assert all((np.unique(shard, return_counts=True)[1] == 7).all() for shard in shards)
    assert set(range(50)) - set(np.concatenate(shards)) == {0, 20, 49}
