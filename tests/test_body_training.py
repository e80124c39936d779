import numpy as np
import pytest
from scipy.special import softmax
from toy_bodies import toy_body, write_toy_bodies

from edgeage.backends.choice import choose_backend
from edgeage.media.picture import Picture
from edgeage.models.manifest import Model
from edgeage.people.body import BodyAgeModel
from export.body.data import BodyCrop, corrected_groups
from export.body.release import fit_calibration
from export.body.teacher import with_teacher_labels
from export.body.walkers import generated_bodies


def test_train_export_and_load(tmp_path, export, monkeypatch):
    monkeypatch.setattr("export.body.task._REAL_PER_BATCH", 12)
    monkeypatch.setattr("export.body.release._QUANTIZATION_SAMPLES", 32)
    where = "--data", tmp_path, "--runs", tmp_path / "runs"
    assert "bodies.zip cannot be read" in export("train", "body", *where, fails=True).stderr
    write_toy_bodies(tmp_path)
    export("train", "body", *where, "--no-teacher", "--walkers", 0, "--steps", 40)
    export("model", "body", tmp_path / "mine", *where)
    model = BodyAgeModel(Model(tmp_path / "mine", "body-age"), choose_backend("cpu", "auto").open)
    assert model.info.tells_apart == (13, 65)
    for group, ages in enumerate([(0, 13), (13, 65), (65, 101)]):
        picture = Picture(toy_body(group, np.random.default_rng(1)), bgr=False)
        (age,) = model.predict(picture, np.array([(20, 14, 60, 146)], np.float32))
        assert age.prob(*ages) > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_calibration_undoes_overconfidence_whatever_the_mix_of_crops(seed):
    rng = np.random.default_rng(seed)
    groups = rng.choice(3, 6000, p=rng.dirichlet([9, 9, 9]))
    log_likelihoods = rng.normal(np.eye(3)[groups])  # up to a constant
    calibration = fit_calibration((3 * log_likelihoods).astype(np.float32), groups)
    expected = softmax(log_likelihoods + np.log(calibration.group_prior), 1)
    assert np.abs(calibration.group_probs((3 * log_likelihoods).astype(np.float32)) - expected).mean() < 0.015


def test_a_face_and_a_street_camera_correct_a_label():
    crop = BodyCrop(None, "wider", 133, np.array([0.55, 0.45, 0], np.float32))
    assert corrected_groups(crop) == pytest.approx(crop.groups, abs=0.03)
    assert corrected_groups(crop._replace(face_age=4))[0] > 0.75
    assert corrected_groups(crop._replace(face_age=40))[0] < 0.3
    assert corrected_groups(crop._replace(source="shanghaitech-b"))[0] < 0.4


def test_the_teacher_labels_new_crops_like_the_old():
    features = np.random.default_rng(0).normal(size=(20_000, 3))
    labels = softmax(features, 1)
    given = np.where(np.arange(len(labels))[:, None] < 100, np.nan, labels)
    bodies = with_teacher_labels([BodyCrop(None, "", 133, groups) for groups in given], features)
    np.testing.assert_allclose([body.groups for body in bodies[:100]], labels[:100], atol=0.06)


def test_generated_bodies_are_framed_like_real_ones(data):
    bodies = generated_bodies(data, 24, np.random.default_rng(0))
    assert {body.image.shape for body in bodies} == {(160, 80, 3)}
    assert all(103 < body.box_height < 134 for body in bodies)
    assert {body.groups.argmax() for body in bodies} == {0, 1}
