import itertools

import pytest
import torch

from mipll.datasets import DataError
from mipll.experiments import kinship
from mipll.experiments.cache import Cache
from mipll.experiments.kinship import passages, tokens
from mipll.experiments.kinship.networks import DatalogReasoner, EndToEnd, PassageEncoder
from mipll.experiments.readers import clutrr
from mipll.experiments.readers.clutrr import Story
from mipll.report import final, load_records
from mipll.report.benchmarks import kinship_rows
from mipll.report.kinship import scores

WORDS = ["father", "sister", "son", "is", "of", "Al", "Bo", "Cy", "Di", "."]
ANSWERS = {
    ("father", "sister"): "aunt",
    ("father", "father"): "grandfather",
    ("sister", "son"): "nephew",
    ("sister", "sister"): "sister",
    ("son", "son"): "grandson",
    ("sister", "father"): "father",
}


def story(links, answer, people=("Al", "Bo", "Cy", "Di")):
    sentences = [f"[{b}] is {link} of [{a}] ." for (a, b), link in zip(itertools.pairwise(people), links, strict=False)]
    return Story(" ".join(reversed(sentences)), people[0], people[len(links)], answer, len(links))


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    from transformers import BertConfig, BertModel, BertTokenizer

    folder, words = tmp_path_factory.mktemp("backbone"), ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *map(str.lower, WORDS)]
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("text", "people"),
    [
        ("[Bo] met [Cy]. [Di] met [Cy]. [Al] met [Bo].", "Al Bo Cy Di"),
        ("[Bo] met [Al] [Di] met [Bo].", "Al Bo Di"),
        ("[Cy] met [Di]. [Al] has a son. He is six! His name is [Bo]. [Cy] met [Bo].", "Al Bo Cy Di"),
        ("[Al] met [Bo] and [Di].", "Al Di"),
        ("[Al] met nobody.", "Al Di"),
    ],
)
def test_the_chain_comes_from_who_is_named_together(text, people):
    found = passages.chain(Story(text, "Al", "Di", "son", 0))
    assert [passage[:2] for passage in found] == list(itertools.pairwise(people.split()))


def test_each_token_gets_its_role(backbone):
    chain = passages.chain(Story("[Bo] is son of [Al], [Cy] .", "Al", "Bo", "son", 1))
    samples = tokens.ChainSamples.of([chain], [0], tokens.encode(chain[0].sentences, backbone, 1))
    word, first, second, other = tokens.ROLES
    expected = [word, second, word, word, word, first, word, other, word, word]
    assert samples.take(torch.tensor([0])).roles.tolist() == expected


def test_features_do_not_depend_on_the_names(backbone):
    one, other = "[Al] is son of [Bo] .", "[Di] is son of [Al] ."
    places = tokens.encode([one, other], backbone, 1)["sentences"]
    assert places[one][0] == places[other][0]
    assert [*filter(None, places[other][1])] == ["Di", "Al"]


@pytest.mark.parametrize("network", [DatalogReasoner, EndToEnd])
def test_an_answer_ignores_the_rest_of_the_batch(network):
    lengths = [[3, 9], [5], [2, 7, 4], [8, 1]]
    chains = [[torch.stack([torch.randint(30, (n,)), torch.randint(4, (n,))]) for n in each] for each in lengths]
    samples = tokens.ChainSamples(torch.randn(30, 6), chains, torch.zeros(4).long())
    model = network(PassageEncoder(6, 8, 0.5)).eval()
    alone = torch.cat([model(samples.take(torch.tensor([index]))) for index in range(4)])
    torch.testing.assert_close(model(samples.take(torch.arange(4))), alone, atol=1e-5, rtol=1e-5)


def test_short_stories_teach_a_longer_one_with_a_new_answer(backbone, monkeypatch, tmp_path):
    training = [story(*item, people) for item in ANSWERS.items() for people in itertools.permutations(WORDS[5:9], 3)]
    test = [story(("sister", "father", "son"), "brother"), story(("son", "sister", "son"), "grandson")]
    monkeypatch.setattr(clutrr, "load", lambda folder: (training, test))
    settings = {"epochs": 6, "batch_size": 8, "learning_rate": 0.02, "width": 16, "dropout": 0.0, "layers": 1}
    outcome = kinship.run(kinship.Settings(seed=0, system="datalog", backbone=backbone, **settings), Cache(tmp_path))
    assert outcome.measurements["history"][-1]["by_hops"] == [{"hops": 3, "stories": 2, "right": 2}]


def test_a_held_out_story_has_a_wording_that_training_lacks():
    stories = [story((f"cousin {n % 40}", "son"), "son", (f"A{n}", "Bo", "Cy")) for n in range(120)]
    training, held_out = kinship.experiment.hold_out(stories)

    def cousins(part):
        return {each.text.partition("cousin ")[2].split()[0] for each in part}

    assert held_out and len(training) + len(held_out) == len(stories)
    assert cousins(training).isdisjoint(cousins(held_out))


def test_missing_or_other_data_is_named(tmp_path):
    with pytest.raises(DataError, match=r"is missing.*kinship\.md"):
        clutrr.load(tmp_path)
    (tmp_path / clutrr.FILE).write_bytes(b"PK")
    with pytest.raises(DataError, match="sha256"):
        clutrr.load(tmp_path)


def test_the_benchmarks_score_is_the_share_of_all_stories():
    runs = load_records("kinship")
    ours = kinship_rows(runs).set_index("system").loc["mipll"]
    accuracies = 100 * final(runs).query("system == 'datalog'")["accuracy"]
    assert (ours["score"], ours["std"]) == pytest.approx((accuracies.mean(), accuracies.std()), abs=1e-3)
    assert not scores(runs, least_hops=4).equals(scores(runs))
