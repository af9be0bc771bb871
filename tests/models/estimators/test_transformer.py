"""Recipes with transformers, without Ray: on tiny random checkpoints, and on the real encoder."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState
from torch.nn import functional

from harken.corpus.errors import UsageError
from harken.featurize.blocks.extracts import Extracts
from harken.featurize.encoder.backbone import Backbone, windows_of
from harken.featurize.encoder.batching import Encoder
from harken.featurize.encoder.hub import locate
from harken.featurize.encoder.pretrained import PretrainedClassifier
from harken.models.context import Context
from harken.models.executor import Executor
from harken.models.model import Model
from harken.models.networks import classifier
from harken.models.networks.loop import Fit, Schedule
from harken.models.networks.masked import MaskedModel, OwnLoss, Passages
from harken.models.networks.objectives import Levels, supervised_contrastive
from harken.models.recipes.files import read_recipe, shipped
from harken.models.saving.card import TrainingRecord
from harken.models.saving.saved import SavedModel
from harken.models.validation.study import Validation
from harken.models.voting import best_weights
from tests import checkpoints
from tests.labelled import PHRASES, authors, encoded, forum, setup

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FAMILIES = ["bert", "roberta", "electra", "deberta", "bertweet"]


@pytest.fixture(params=FAMILIES)
def family(request, tmp_path):
    getattr(checkpoints, request.param)(tmp_path / "backbone")
    return str(tmp_path / "backbone")


@pytest.fixture(params=["fp32", "bf16"])
def precision(request, monkeypatch):
    """Harken takes this CPU for one that has bf16, or lacks it. torch emulates what is missing."""
    has_bf16 = request.param == "bf16"
    claimed = dict(torch.cpu.get_capabilities()) | {"amx_bf16": False, "avx512_bf16": has_bf16}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: claimed)
    # accelerate keeps the first precision of a process.
    AcceleratorState._reset_state(reset_partial_state=True)
    yield request.param
    AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture
def tiny(tmp_path):
    checkpoints.bert(tmp_path / "backbone")
    return str(tmp_path / "backbone")


def held_out(study, recipe):
    pipeline = Executor().fit(recipe, study.extracts, study.fold_rows(0), study.seed)
    validation = Validation.of(study, recipe, [pipeline.raw(study.extracts, study.folds.tested)])
    pipeline.recipe = validation.recipe
    record = TrainingRecord(validation.metrics, 1, 1, study.seed, None, {}, [])
    return SavedModel(
        Model(pipeline, study.levels, validation.calibrator, True), None, None, record, None
    )


def test_every_family_trains_repeats_and_is_saved_without_its_backbone(tmp_path, family, precision):
    posts = [post | {"text": post["text"] * 3} for post in forum(30)]
    found = setup(tmp_path, posts, "contrastive", backbone=family, changes=["transformer.epochs=1"])
    study, [recipe] = found.study, found.recipes
    saved = held_out(study, recipe)
    assert held_out(study, recipe).fingerprint == saved.fingerprint
    saved.write(str(tmp_path / "model"))
    shutil.rmtree(family)
    alone = SavedModel.read(str(tmp_path / "model")).model.predict(Extracts(study.examples[5:6]))
    together = saved.model.predict(study.extracts)
    np.testing.assert_allclose(alone.probabilities[0], together.probabilities[5], atol=0.02)


def test_a_packed_backbone_reads_as_before_and_runs_in_half_precision(family):
    texts, first = ["qz, and <s> more", "b"], Backbone.load(locate(family))
    ids = first.tokenizer(texts)
    exact = first.encoder()(ids)
    again = Backbone.unpacked(Backbone.unpacked(first.packed(torch.float32)).packed(torch.float16))
    assert again.tokenizer(texts) == ids
    halved = again.encoder().to("cpu", torch.bfloat16)
    np.testing.assert_allclose(halved(ids), exact, atol=0.1)
    own, rows = network(family, frozen=False)
    with torch.autocast("cpu", torch.bfloat16):
        outputs = own.train()(*rows.inputs(np.arange(3)))
    Levels(2, 0.3, 0.3, 16).loss(outputs, rows.targets).backward()
    assert own.head.heed.grad.isfinite().all()


@pytest.mark.parametrize("name", [name for name in shipped() if read_recipe(name).is_slow])
def test_every_recipe_trains_its_backbone_unless_frozen(tmp_path, model, tiny, name):
    posts = forum(45) if read_recipe(name).level == "post" else authors(30)
    found = setup(tmp_path, posts, name, backbone=tiny, changes=["transformer.epochs=1"])
    study, [recipe] = encoded(found.study, model), found.recipes
    fitted = held_out(study, recipe).model
    untrained = Backbone.load(locate(tiny)).embedder.half().float().state_dict()
    leaves = [leaf for leaf in fitted.pipeline.leaves() if leaf.recipe.is_slow]
    assert leaves
    for leaf in leaves:
        trained = Backbone.unpacked(leaf.estimator.zip_).embedder.state_dict()
        unchanged = all(torch.equal(trained[key], untrained[key]) for key in untrained)
        assert unchanged == leaf.estimator.frozen
        # A text changes what the transformer says.
        assert np.ptp(leaf.predict_log_proba(study.extracts), axis=0).all()
    if recipe.choose_weights:  # Its quick member knows these phrases, and the random encoder not.
        assert (fitted.predict(study.extracts).called == study.y).mean() > 0.8


def test_the_real_encoder_learns_and_heeds_the_last_window(tmp_path):
    changes = ["transformer.epochs=3", "transformer.rate=2e-4", "transformer.window=32"]
    found = setup(tmp_path, forum(), "finetune", backbone=MINILM, changes=changes)
    saved = held_out(found.study, found.recipes[0])
    assert saved.record.figures.examples == 18 and saved.record.figures.macro_f1 > 0.9
    calm, [leaf] = "The film was great fun. " * 12, saved.model.pipeline.leaves()
    plain, ending = leaf.estimator.predict_log_proba([calm, f"{calm}{PHRASES['red'][0]}."])
    assert ending[2] > plain[2]


def test_the_papers_backbones_give_way_to_one():
    own = read_recipe("depression-ensemble")
    assert len({each.backbone for each in own.transformers}) == 3 and len(own.transformers) == 6
    one = read_recipe("depression-ensemble", {"transformer.backbone": "x", "transformer.rate": 1})
    assert [(e.backbone, e.rate, e.vader) for e in one.transformers] == [
        ("x", 1, False),
        ("x", 1, True),
    ]


@pytest.mark.parametrize(
    ("recipe", "backbone", "message"),
    [("auto", "x", "for a recipe with a transformer"), ("finetune", "/none", "does not exist")],
)
def test_a_wrong_backbone_is_refused_before_any_work(tmp_path, recipe, backbone, message):
    with pytest.raises(UsageError, match=message):
        setup(tmp_path, forum(), recipe, backbone=backbone)


def test_a_holdout_parts_no_author_and_needs_every_level(tmp_path):
    study = setup(tmp_path, forum(), folds="holdout").study
    lesson = study.fold_rows(0)
    learned, tested = (
        set(study.examples[e.rows].last("author")) for e in (lesson, lesson.validation)
    )
    assert (len(learned), len(tested), learned & tested) == (24, 6, set())
    with pytest.raises(UsageError, match="too few labels to hold out"):
        setup(tmp_path, forum(9), folds="holdout")


def network(folder, frozen):
    backbone = Backbone.load(locate(folder))
    torch.manual_seed(0)
    own = classifier.Classifier(backbone.embedder, classifier.Head(16, 8, 0, False, 2), frozen)
    windows = windows_of(["a few words. " * n for n in (1, 9, 4)], backbone.tokenizer, 32)
    return own, classifier.Texts(windows, torch.zeros(3, 0), torch.eye(2)[[0, 1, 0]], 0)


def test_a_step_that_recomputes_its_states_has_the_same_gradients(tiny, monkeypatch):
    gradients = []
    for kept in (10_000, 0):
        monkeypatch.setitem(classifier._KEPT_TOKENS, "cpu", kept)
        own, texts = network(tiny, frozen=False)
        own.train()(*texts.inputs(np.arange(3)))[:, 0].sum().backward()
        gradients.append(own.embedder.model.embeddings.word_embeddings.weight.grad)
    assert gradients[0].any()
    torch.testing.assert_close(*gradients)
    assert replace(texts, most=2).inputs(np.arange(3))[2].tolist() == [1, 2, 2]


def test_a_frozen_encoder_stays_and_reads_each_window_once(tiny):
    (own, texts), read = network(tiny, frozen=True), []
    own.embedder.register_forward_hook(lambda _, inputs, __: read.append(len(inputs[0])))
    Fit(own, Levels(0, 0, 1, 16), texts, texts, Schedule(1, 0.1, 3)).run(Context())
    first = sum(read)
    Fit(own, Levels(0, 0, 1, 16), texts, texts, Schedule(3, 0.1, 3)).run(Context())
    assert sum(read) == first > 0
    torch.testing.assert_close(
        own.embedder.state_dict(), network(tiny, True)[0].embedder.state_dict()
    )


def test_focal_loss_is_cross_entropy_with_less_weight_on_easy_rows():
    logits, y = torch.tensor([[3.0, 0], [0, 0]]), torch.tensor([0, 1])
    each, targets = functional.cross_entropy(logits, y, reduction="none"), torch.eye(2)[y] * 2
    assert Levels(0, 0, 1, 0).loss(logits, targets) == pytest.approx(2 * each.mean())
    eased = each * (1 - (-each).exp()) ** 2
    assert Levels(2, 0, 1, 0).loss(logits, targets) == pytest.approx(2 * eased.mean())


def test_contrastive_loss_is_least_where_a_level_lies_together():
    points = torch.tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]])
    together, mixed, alone = (
        supervised_contrastive(points, torch.tensor(y), 0.5)
        for y in ([0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 2, 3])
    )
    assert together == pytest.approx(np.log(1 + 2 * np.exp(-2)))
    assert mixed == pytest.approx(together + 2) and alone == 0


@pytest.mark.parametrize("power", [0, 1, 4])
def test_validation_gives_the_weight_to_the_member_that_knows(power):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=600)
    logits = rng.normal(size=(600, 2, 3)) + np.eye(3)[y][:, None] * [[0], [1.5]]
    logs = torch.tensor(logits).log_softmax(2).numpy()
    noise, knowing = best_weights(logs, y, [1.0, 0.5], power)
    assert knowing == 1 and noise < 0.2
    assert best_weights(logs[:2], y[:2], [1.0, 0.5], power)[0] > 0.5


def test_tweets_are_normalised_and_a_long_run_is_read_whole(tmp_path):
    checkpoints.bertweet(tmp_path)
    tokenizer = Backbone.load(locate(str(tmp_path))).tokenizer
    assert tokenizer(["hi @sam"]) == tokenizer(["hi @USER"]) and tokenizer(["a."]) == tokenizer(
        ["a ."]
    )
    [windows] = windows_of(["a." * 4000], tokenizer, 256)
    assert max(map(len, windows)) <= 128 and sum(map(len, windows)) >= 8000


def test_every_family_learns_to_fill_in_masks(family, precision):
    checkpoint = locate(family)
    tokenizer = Backbone.load(checkpoint).tokenizer
    ids = tokenizer([post["text"][:40] for post in forum(24)])
    rows, scores = Passages(ids, tokenizer, same_masks=True), []
    shown, mask, asked, truth = rows.inputs(np.arange(24))
    assert torch.equal(shown[~asked], truth[~asked]) and 0.1 < asked.sum() / mask.sum() < 0.2
    assert not (asked & ~mask).any() and not asked[:, 0].any()

    class Scores(Context):
        def scored(self, best):
            scores.append(best)

    torch.manual_seed(0)
    schedule = Schedule(4, 0.02, 8, patience=4)
    Fit(MaskedModel(checkpoint), OwnLoss(), Passages(ids, tokenizer), rows, schedule).run(Scores())
    assert scores[-1] > scores[0]
    assert AcceleratorState().mixed_precision == {"fp32": "no", "bf16": "bf16"}[precision]


def test_a_deberta_that_gives_affect_scores_does_not_overflow(tmp_path, precision):
    checkpoints.deberta(tmp_path, labels=3)
    encoder = Encoder(None, PretrainedClassifier(locate(str(tmp_path))).for_inference())
    ids = [[1, 7, 8, 9, 2], [1, 7, 8, 2]]
    exact = encoder(ids)
    np.testing.assert_allclose(encoder.to("cpu")(ids), exact, atol=1e-5)
