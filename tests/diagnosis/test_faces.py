import numpy as np

from wayside.tools.faces import showing_the_face


def test_a_back_is_left_out_unless_there_is_no_face():
    back = np.random.default_rng(0).integers(120, 135, (60, 60, 3), np.uint8)
    face = np.full((60, 60, 3), (20, 60, 200), np.uint8)
    assert list(showing_the_face({"back": back, "face": face})) == ["face"]
    assert list(showing_the_face({"back": back})) == ["back"]
    assert showing_the_face({}) == {}
