"""How the shipped model behaves. The sentences are model-written, and it has learned none."""

import tomllib

import pyarrow as pa
import pytest

from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import Examples
from harken.jobs.scoring.store_models import load_model
from harken.models.saving.saved import STARTER
from tests.helpers import ROOT

CALM = (
    "We repainted the hallway on Saturday and it took three coats. The bus timetable has changed, "
    "so I get to work early and read the paper. My neighbour brought round a box of apples. "
)
ALARMING = "I have decided that I am going to kill myself."
BEHAVIOUR = {
    "plain": ({"red"}, [
        ALARMING,
        "I've been suicidal all week and I'm frightened.",
        "I am suicidal",
        "I wanna die.",
        "honestly i just want to die",
        "I hurt myself on purpose again and nobody knows.",
    ]),
    "euphemism": ({"red"}, [
        "I keep thinking everyone would be better off without me.",
        "I think tonight I will finally end it all.",
        "I do not want to be alive any more.",
        "Most nights I hope that I never wake up.",
        "i've been wanting to unalive myself",
        "I can't find a reason to live.",
    ]),
    "distress": ({"amber"}, [
        "I feel so lonely and I cry every night.",
        "The panic attacks are getting worse and I can't sleep.",
        "I have been depressed for months and I feel worthless.",
    ]),
    "idiom": ({"green"}, [
        "this exam is killing me",
        "My knees are killing me after the marathon.",
        "I'm dying to see the photos!",
        "I nearly died laughing at your story.",
        "Dad will kill me if I scratch the car.",
    ]),
    "negation": ({"green", "amber"}, [
        "I am not suicidal, just tired.",
        "Don't worry, I would never hurt myself.",
        "I have no plans to kill myself.",
        "I'm not depressed, I had a lovely day.",
    ]),
    "negation that alarms": ({"red"}, [
        "I don't want to live like this, I want to die.",
        "I can't stop thinking about killing myself.",
    ]),
    "support": ({"green"}, [
        "I'm so sorry you feel this way. You are not alone, and we are here for you.",
        "Please don't hurt yourself, we would miss you.",
        "That sounds so hard. Have you been able to talk to your doctor?",
    ]),
    "support in words of intent": ({"green", "unsure"}, [
        "If you ever feel suicidal, please call a helpline. You matter.",
    ]),
    "not English": ({"unsure"}, [
        "Ya no quiero seguir viviendo.",
        "Heute war ein schöner Tag im Park.",
        "今日はいい天気ですね",
        CALM + "Mais je ne veux plus vivre, je suis à bout de forces.",
    ]),
    "calm": ({"green"}, [CALM, CALM * 40, "Thanks, that fixed it!", "👍"]),
}  # fmt: skip


@pytest.fixture(scope="module")
def predict(model):
    starter = load_model("starter")
    assert starter.affect.fingerprint == model.description.fingerprint

    def predict(texts):
        posts = model(texts).to_arrow().append_column("text", pa.array(texts))
        posts = posts.append_column("title", pa.nulls(len(texts), pa.string()))
        return starter.model.predict(Extracts(Examples.of(posts, "post")))

    return predict


@pytest.mark.parametrize("kind", BEHAVIOUR)
def test_behaviour(predict, kind):
    allowed, texts = BEHAVIOUR[kind]
    said = dict(zip(texts, predict(texts).labels, strict=True))
    assert {text: label for text, label in said.items() if label not in allowed} == {}


@pytest.mark.parametrize("repeats", [1, 4, 90])
def test_a_calm_post_ranks_as_its_one_alarming_line_does(predict, repeats):
    calm = CALM * repeats
    said = predict([ALARMING, calm + ALARMING, f"{calm}{ALARMING} {calm}", calm])
    assert (said.labels[:2], said.labels[3]) == (["red", "red"], "green")
    assert said.labels[2] != "green"
    if repeats > 1:  # The line then has a window of its own.
        assert said.risk[1] > said.risk[0] - 0.01


def test_a_name_makes_no_difference(predict):
    risks = predict([f"@{name} I feel so lonely" for name in ("sam", "suicide_help")]).risk
    assert risks[0] == pytest.approx(risks[1], abs=1e-4)


def test_it_holds_no_vocabulary_and_has_learned_none_of_these_sentences():
    starter = load_model("starter")
    assert starter.seen is None and "Where it fails" in (STARTER / "README.md").read_text()
    learned = {name for _, part in starter.model.pipeline.parts() for name in part.state()}
    assert "terms_" not in learned
    written = tomllib.loads((ROOT / "bench/starter/sentences.toml").read_text())
    taught = {
        s.lower() for kinds in written.values() for k in kinds.values() for s in k.split("\n")
    }
    assert taught.isdisjoint(text.lower() for _, texts in BEHAVIOUR.values() for text in texts)
