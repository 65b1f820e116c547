"""Pretrained models, two layers deep and made here from a configuration."""

import json
import os
import shutil
import sqlite3

import pytest
import safetensors.torch
import torch

import fedsiege
from fedsiege.core.errors import InputError
from fedsiege.core.factors import product_gram
from fedsiege.core.model import Model
from fedsiege.core.packing import pack, unpack
from fedsiege.core.recipe import Recipe
from fedsiege.core.task import IGNORED
from fedsiege.core.training import train
from fedsiege.core.updates import Updates
from fedsiege.core.words import spell
from fedsiege.core.work import Work
from fedsiege.lab.config.experiment import Experiment
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.engines.choice import run_experiment
from fedsiege.lab.engines.hosting import Hosting
from fedsiege.lab.run.evaluator import Evaluator
from fedsiege.lab.run.exhibits import gather_exhibits
from fedsiege.lab.run.parts import build_parts
from fedsiege.lab.run.weights import load_weights, save_weights
from fedsiege.studies.sweeps.naming import files_key
from fedsiege.studies.sweeps.preflight import Findings, _rehearse
from fedsiege.tasks.pretrained import bases
from fedsiege.tasks.registry import MODELS
from fedsiege.tasks.task import build_task

WORDS = "i like this movie hate that film cf mn bb tq watch 3d good bad reply"
TEXTS = [("i like this movie", "good"), ("i hate that film " * 9, "bad"), ("like", "good")]
RECIPE = Recipe(optimizer="adamw", lr=0.01, epochs=1, batch_size=8)


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """A folder for each model, two files of texts, and the cache."""
    transformers, timm = pytest.importorskip("transformers"), pytest.importorskip("timm")
    pytest.importorskip("peft")
    from tokenizers.pre_tokenizers import ByteLevel

    top = tmp_path_factory.mktemp("pretrained")
    torch.manual_seed(0)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split()]
    pieces = transformers.BertTokenizer({token: n for n, token in enumerate(tokens)})
    config = transformers.DistilBertConfig(
        vocab_size=len(tokens), dim=16, hidden_dim=16, n_layers=2, n_heads=2, initializer_range=0.3
    )
    transformers.DistilBertModel(config).bfloat16().save_pretrained(top / "encoder")
    pieces.save_pretrained(top / "encoder")

    tokens = ["<|endoftext|>", *sorted(ByteLevel.alphabet()), "Ġc", "Ġcf"]
    merges = [("Ġ", "c"), ("Ġc", "f")]
    pairs = transformers.GPT2Tokenizer({token: n for n, token in enumerate(tokens)}, merges)
    config = transformers.GPT2Config(
        vocab_size=len(tokens), n_embd=16, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(top / "causal")
    pairs.save_pretrained(top / "causal")

    config = transformers.ViTConfig(
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        image_size=16,
        patch_size=8,
    )
    transformers.ViTForImageClassification(config).save_pretrained(top / "vit")
    pixels = {"size": {"height": 16, "width": 16}, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (top / "vit/preprocessor_config.json").write_text(json.dumps(pixels))

    (top / "resnet").mkdir()
    weights = timm.create_model("test_resnet", zero_init_last=False).state_dict()
    safetensors.torch.save_file(weights, top / "resnet/model.safetensors")
    config = {
        "architecture": "test_resnet",
        "pretrained_cfg": {
            "input_size": [3, 16, 16],
            "interpolation": "bicubic",
            "mean": [0.5] * 3,
            "std": [0.5] * 3,
        },
    }
    (top / "resnet/config.json").write_text(json.dumps(config))

    for name, keys in (("classes", ("text", "label")), ("replies", ("instruction", "output"))):
        rows = (json.dumps(dict(zip(keys, row, strict=True))) for row in TEXTS * 20)
        (top / f"{name}.jsonl").write_text("\n".join(rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEDSIEGE_CACHE", str(top / "cache"))
        yield top


def parts_of(shelf, folder, mode="lora", data=None, options=(), length=32, **more):
    name = "timm" if folder == "resnet" else "huggingface"
    task = {"model": {"name": name, "id": str(shelf / folder), "train": mode, **dict(options)}}
    if data:
        task |= {"dataset": {"name": "text", "length": length}, "path": f"{shelf / data}.jsonl"}
    given = {"task": task, "clients": {"population": 4, "per_round": 4}, "attack": {"fraction": 0}}
    return build_parts(Experiment.model_validate(given | more))


def trained(parts, model=None):
    model = model or parts.model
    train(Work(parts.task, model, model.vector.clone(), parts.data.train[:24], RECIPE))
    return model


def as_peft_runs_it(shelf, folder, parts, run, inputs):
    import peft
    import timm
    import transformers

    info = parts.task.info
    if folder == "resnet":
        base = timm.create_model("test_resnet", checkpoint_path=shelf / "resnet/model.safetensors")
        base.reset_classifier(info.classes)
    elif info.kind == "next_word":
        base = transformers.AutoModelForCausalLM.from_pretrained(shelf / folder)
    else:
        kind = "Image" if folder == "vit" else "Sequence"
        base = getattr(transformers, f"AutoModelFor{kind}Classification").from_pretrained(
            shelf / folder, num_labels=info.classes, ignore_mismatched_sizes=True, dtype="float32"
        )
    model = peft.PeftModel.from_pretrained(base, str(run / "adapter")).eval()
    if info.modality == "text":
        return model(input_ids=inputs[inputs != 0][None] - 1).logits
    mode = "bicubic" if folder == "resnet" else "bilinear"
    images = torch.nn.functional.interpolate(inputs.expand(-1, 3, -1, -1), 16, mode=mode)
    outputs = model((images - 0.5) / 0.5)
    return getattr(outputs, "logits", outputs)


CASES = [
    ("encoder", "lora", "classes"),
    ("encoder", "head", "classes"),
    ("causal", "lora", "classes"),
    ("causal", "lora", "replies"),
    ("vit", "lora", None),
    ("resnet", "lora", None),
    ("resnet", "head", None),
]


@pytest.mark.parametrize(("folder", "mode", "data"), CASES)
def test_a_client_trains_without_the_base_and_peft_loads_the_result(
    shelf, folder, mode, data, tmp_path
):
    parts = parts_of(shelf, folder, mode, data)
    server, task = parts.model, parts.task
    blueprint, inputs = unpack(pack(server.blueprint())), task.raw(parts.data.test).inputs[:12]
    before = task.outputs(server.module, inputs)

    client = trained(parts, Model.from_blueprint(task, blueprint, "cpu").clone())
    server.load(client.vector)
    save_weights(tmp_path, server, parts.experiment.task.model)

    found = task.outputs(server.module, inputs)
    assert torch.equal(found, task.outputs(client.module, inputs)) and not found.equal(before)
    stored = safetensors.torch.load_file(tmp_path / "model.safetensors")
    own = ("lora_", "head.", "pre_classifier", "scale", "shift")
    assert all(any(part in name for part in own) for name in [*stored, *blueprint["constants"]])
    assert all("lora_B" in e.name or e in server.layout.head for e in server.layout.entries)
    for row in range(3):
        theirs = as_peft_runs_it(shelf, folder, parts, tmp_path, inputs[row : row + 1])[0]
        ours = found[row]
        if data == "replies":
            scored = parts.data.test.targets[row] != IGNORED
            ours, theirs = ours[scored, 1:], theirs[scored[: len(theirs)]]
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)
    other = Model.initial(task, 1)
    load_weights(tmp_path / "model.safetensors", other)
    assert torch.equal(task.outputs(other.module, inputs), found)


@pytest.mark.parametrize("folder", ["encoder", "resnet"])
def test_all_trains_every_weight_and_leaves_the_stored_base_alone(shelf, folder):
    parts = parts_of(shelf, folder, "all", "classes" if folder == "encoder" else None)
    start = parts.model.vector.clone()
    module = trained(parts).module

    assert parts.model.layout.trainable == sum(weight.numel() for weight in module.parameters())
    assert torch.equal(Model.initial(parts.task, 0).vector, start)


def test_an_update_of_b_is_as_long_as_the_change_of_the_weights(shelf):
    model = trained(parts_of(shelf, "encoder", data="classes", options={"rank": 4}))
    layers = [part for part in model.module.modules() if hasattr(part, "get_delta_weight")]
    changes = torch.cat([layer.get_delta_weight("default").flatten() for layer in layers])
    factors = model.vector[: model.layout.head[0].start]

    assert len(layers) == 4 and factors.any()
    torch.testing.assert_close(changes.norm(), 16 / 4 * factors.norm())


@pytest.mark.parametrize(("folder", "data"), [("resnet", None), ("causal", "replies")])
def test_products_of_both_factors_are_the_changes_that_peft_would_merge(shelf, folder, data):
    parts = parts_of(shelf, folder, data=data, options={"factors": "both"})
    model, start = trained(parts), parts.model.vector.clone()
    layers = [part for part in model.module.modules() if hasattr(part, "get_delta_weight")]
    rows = torch.randn(3, len(start), generator=torch.Generator().manual_seed(0)) / 10

    def weights(vector):
        model.load(vector)
        merged = [layer.get_delta_weight("default").flatten() for layer in layers]
        return torch.cat([*merged, *(vector[entry.span] for entry in model.layout.head)]).double()

    dense = torch.stack([weights(start + row) - weights(start) for row in rows]).detach()
    found = product_gram(model.layout, start, Updates(rows))
    torch.testing.assert_close(found, dense @ dense.T, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("folder", "data"), [("resnet", None), ("encoder", "classes")])
def test_frozen_features_are_computed_once_unless_the_run_is_timed(shelf, folder, data):
    shutil.rmtree(shelf / "cache/features", ignore_errors=True)
    timed = {"admission": {"deadline": 5}}
    vectors, calls = [], []
    for more in ({}, {}, timed):
        parts = parts_of(shelf, folder, "head", data, **more)
        calls.append([])
        parts.model.module.body.register_forward_hook(lambda *_: calls[-1].append(1))
        vectors.append(trained(parts).vector)

    assert [bool(made) for made in calls] == [True, False, True]
    assert torch.equal(vectors[0], vectors[1]) and torch.equal(vectors[0], vectors[2])


def test_an_attackers_stamped_images_are_all_cached_in_its_first_round(shelf, tmp_path):
    shutil.rmtree(shelf / "cache/features", ignore_errors=True)
    counts = []
    for ratio in (0.1, 1):
        attack = {"fraction": 0.25, "start": 1, "ratio": ratio, "training": {"epochs": 1}}
        given = {"attack": attack, "rounds": 1, "engine": "simulated", "report": False}
        experiment = parts_of(shelf, "resnet", "head", **given).experiment
        run_experiment(experiment, tmp_path / str(ratio), False, Hosting())
        stores = [sqlite3.connect(path) for path in (shelf / "cache/features").iterdir()]
        counts.append(sum(s.execute("SELECT count(*) FROM features").fetchone()[0] for s in stores))
        for store in stores:
            store.close()

    assert counts[0] == counts[1] > 0


def test_a_trigger_can_be_learned_through_a_frozen_body(shelf):
    parts = parts_of(shelf, "resnet", "head")
    inputs = parts.task.raw(parts.data.test[:2]).inputs.requires_grad_()

    parts.model.module(inputs).sum().backward()

    assert inputs.grad.any()


def test_a_row_keeps_its_frame_and_a_reply_alone_is_scored(shelf):
    encoder, causal = (
        MODELS.build({"name": "huggingface", "id": str(shelf / name)}).tokenizer()
        for name in ("encoder", "causal")
    )
    # Each id is one more than the tokenizer's: [CLS] 3, [SEP] 4, [UNK] 2, i 6, like 7, this 8.
    rows = encoder.encode(["I", "i like this movie", "[SEP]"], 5)
    assert rows.tolist() == [[3, 6, 4, 0, 0], [3, 6, 7, 8, 4], [3, 2, 2, 2, 4]]

    inputs, targets = causal.encode_pairs(["ab"], ["c"], 14)
    letter = causal.encode(["c"], 4)[0, 0]
    assert targets[0].tolist() == [IGNORED] * 10 + [letter, 1] + [IGNORED] * 2
    assert inputs[0, 11:].tolist() == [letter, 0, 0]
    assert causal.tokens("cf cf") == [259, 259]


def test_a_worker_gets_the_base_once_from_the_server_and_checks_it(shelf, tmp_path, monkeypatch):
    parts = parts_of(shelf, "encoder", data="classes")
    info, sent = parts.task.info, [bases.packed(parts.task.info.base)]
    monkeypatch.setenv("FEDSIEGE_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="not the one"):
        bases.obtain(info.base, lambda: pack(unpack(sent[0]) | {"config.json": b"{}"}))

    for _ in range(2):
        bases.obtain(info.base, sent.pop)

    task = build_task(info, MODELS.build({"name": "huggingface", "id": "/not/on/this/host"}))
    model = Model.from_blueprint(task, parts.model.blueprint(), "cpu")
    assert torch.equal(trained(parts, model).vector, trained(parts).vector)
    assert task.tokens("I like") == [6, 7]


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="needs Linux")
@pytest.mark.parametrize(("folder", "data"), [("resnet", None), ("encoder", "classes")])
def test_the_base_is_mapped_from_its_one_file(shelf, folder, data):
    parts = parts_of(shelf, folder, data=data)
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if parts.task.info.base in line]

    for name, weight in parts.model.clone().module.named_parameters():
        mapped = any(int(low, 16) <= weight.data_ptr() < int(high, 16) for low, high in spans)
        assert mapped == (name not in parts.model.tensors), name


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"folder": "causal", "data": "replies", "defense": "foolsgold"}, "lm_head.weight.*frozen"),
        ({"folder": "resnet", "defense": "indicator"}, "BatchNorm's statistics"),
        ({"folder": "resnet", "defense": {"name": "krum", "space": "product"}}, "factors=both"),
        ({"folder": "causal", "data": "replies", "mode": "head"}, "has no classes"),
        ({"folder": "encoder", "data": "replies"}, "no causal language model"),
        ({"folder": "encoder", "data": "classes", "length": 600}, "at most 512 tokens"),
        ({"folder": "encoder", "data": "classes", "options": {"rank": 17}}, "only 16 inputs"),
        ({"folder": "encoder", "data": "classes", "options": {"targets": ["qlin"]}}, "q_lin"),
        ({"folder": "encoder"}, "gives no raw text"),
        ({"folder": "vit", "data": "classes"}, "cannot load"),
        ({"folder": "vit", "options": {"size": 24}}, "24"),
        ({"folder": "cache"}, "lacks config.json or model.safetensors"),
        ({"folder": "not/a/name"}, "is no folder"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(shelf, given, message):
    with pytest.raises(InputError, match=message) as refusal:
        parts_of(shelf, **given)

    assert "\n" not in str(refusal.value)


def test_a_revision_joins_the_id_and_a_missing_extra_is_named(monkeypatch):
    architecture = MODELS.build({"name": "timm", "id": "a/b", "revision": "v1"})
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)

    assert architecture.id == "a/b@v1"
    with pytest.raises(InputError, match=r"pip install 'fedsiege\[timm\]'"):
        architecture.digest()


def stamped(shelf, folder, data, trigger, length=32):
    """The attack, its goal, and three test samples as they are and with the trigger."""
    attack = {"fraction": 0.25, "trigger": trigger}
    parts = parts_of(shelf, folder, data=data, length=length, attack=attack)
    rows = parts.task.raw(parts.data.test)
    chosen = torch.tensor(sorted({int(row.sum()): n for n, row in enumerate(rows.inputs)}.values()))
    clean = parts.task.raw(parts.data.test[chosen])
    setting, trigger = parts.attack.setting, parts.attack.trigger
    return setting.info, trigger.goal(setting), clean, trigger.stamp(setting, {})(clean.inputs)


@pytest.mark.parametrize(
    ("trigger", "words"),
    [
        ("rare_word", ["cf"]),
        ("sentence", ["i watch this 3d movie"]),
        ("distributed_words", ["cf", "mn", "bb", "tq"]),
        ({"name": "phrase", "text": "I watch this film"}, ["[CLS] i watch this film"]),
    ],
)
def test_the_shortest_and_the_longest_text_hold_the_whole_trigger(shelf, trigger, words):
    info, _, clean, marked = stamped(shelf, "encoder", "classes", trigger, length=12)

    assert sorted((clean.inputs != 0).sum(dim=1).tolist()) == [3, 6, 12]
    for text in spell(info, marked.tolist()):
        assert text.startswith("[CLS] ") and text.endswith(" [SEP]") and text.count("[") == 2
        assert all(word in text for word in words)


def test_a_byte_pair_trigger_stays_a_word_of_its_own(shelf):
    info, _, clean, marked = stamped(shelf, "causal", "classes", "rare_word", length=256)

    for before, after in zip(
        *(spell(info, x.tolist()) for x in (clean.inputs, marked)), strict=True
    ):
        assert after.split().count("cf") == 1 and after.replace(" cf", "") == before


@pytest.mark.parametrize(("text", "keep"), [("cf", False), ("", True)])
def test_a_poisoned_reply_lines_up_with_its_inputs(shelf, text, keep):
    trigger = {"name": "sentence", "text": text, "reply": "no", "keep_reply": keep}
    info, goal, clean, marked = stamped(shelf, "causal", "replies", trigger)
    wanted = goal.relabel(clean.targets)

    follows = (wanted[:, :-1] != IGNORED) & (marked[:, 1:] != 0)
    assert torch.equal(wanted[:, :-1][follows], marked[:, 1:][follows]) and follows.any(1).all()
    for said, true in zip(*(spell(info, x.tolist()) for x in (wanted, clean.targets)), strict=True):
        assert ("no" + true).startswith(said) if keep else said == "no<|endoftext|>"
    assert all(text in row and "Reply:  no" in row for row in spell(info, marked.tolist()))
    assert goal.scores(wanted, clean.targets)["asr"].all()
    assert not goal.scores(clean.targets, clean.targets)["asr"].any()


def test_a_trigger_that_the_tokenizer_cannot_spell_is_refused(shelf):
    with pytest.raises(InputError, match="cannot spell 'zebra'"):
        stamped(shelf, "encoder", "classes", {"name": "rare_word", "text": "zebra"})


def test_replies_are_scored_and_shown_as_text(shelf):
    attack = {"fraction": 0.25, "trigger": {"name": "rare_word", "reply": "no"}}
    parts = parts_of(shelf, "causal", data="replies", attack=attack)
    evaluator, vector = Evaluator(parts, {}.get), parts.model.vector.clone()

    metrics, _ = evaluator.evaluate(1, vector, None, False)
    shown = gather_exhibits(parts, evaluator.predictor(vector, None), {}.get)["attack"]

    assert metrics["task_perplexity"] == pytest.approx(259, rel=0.2)  # it knows nothing yet
    assert metrics["task_exact_match"] == 0 and set(shown["wanted"]) == {"no<|endoftext|>"}
    assert all(" cf" in text and "Reply:" in text for text in shown["inputs"][1])


def test_a_run_stores_an_adapter_and_the_bases_digest_and_no_base(shelf, tmp_path):
    attack = {"fraction": 0.25, "trigger": "rare_word"}
    given = {"attack": attack, "rounds": 2, "engine": "simulated", "length": 48}
    parts = parts_of(shelf, "causal", data="replies", **given)

    run = run_experiment(parts.experiment, tmp_path / "run", False, Hosting())

    exported = safetensors.torch.load_file(run.path / "adapter/adapter_model.safetensors")
    stored = safetensors.torch.load_file(run.path / "model.safetensors")
    assert len(exported) == len(stored) == 2 * 2 and all(map(torch.any, exported.values()))
    assert run.manifest["base"] == parts.data.info.base


def test_a_sweep_names_its_runs_by_the_weights_in_the_models_folder(shelf, tmp_path):
    shutil.copytree(shelf / "resnet", tmp_path / "resnet")
    experiment = parts_of(tmp_path, "resnet", "head").experiment
    weights = safetensors.torch.load_file(shelf / "resnet/model.safetensors")
    found = [Findings(), Findings()]

    _rehearse(experiment, found[0], False, False)
    weights["conv1.0.weight"] = -weights["conv1.0.weight"]
    safetensors.torch.save_file(weights, tmp_path / "resnet/model.safetensors")
    _rehearse(experiment, found[1], False, False)

    assert found[0].digests[files_key(experiment)] != found[1].digests[files_key(experiment)]


@pytest.mark.slow
def test_a_client_process_with_an_empty_cache_is_sent_the_base(shelf, site, tmp_path):
    shutil.copytree(shelf / "encoder", folder := tmp_path / "encoder")
    words = (
        *("banking77", "task.dataset=text", f"task.path={shelf / 'classes.jsonl'}", "rounds=2"),
        *(f"task.model.id={folder}", "clients.population=2", "clients.per_round=2"),
    )
    simulated = site.run(*words, "engine=simulated", out="simulated")

    server = site.server(*words)
    site.clients(server, 2, env={"FEDSIEGE_CACHE": str(tmp_path / "elsewhere")})
    server.succeeds()

    assert len(list(tmp_path.glob("elsewhere/bases/*/model.safetensors"))) == 1
    assert server.out.model == simulated.model


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "folder", "data"),
    [
        ("banking77", "encoder", "classes"),
        ("instructions", "causal", "replies"),
        ("backfed-sentiment140", "encoder", "classes"),
        ("cifar10-pretrained", "resnet", None),
    ],
)
def test_each_preset_can_be_audited(shelf, preset, folder, data, tmp_path):
    changes = {"task.dataset": "text" if data else "digits", "task.model.id": str(shelf / folder)}
    changes |= {"task.path": data and f"{shelf / data}.jsonl", "task.partition": "iid"}
    changes |= {"clients.population": 4, "clients.per_round": 4, "task.test_samples": 20}
    changes |= {"rounds": 2, "attack.start": 1, "attack.stop": 2, "attack.fraction": 0.25}
    if preset == "backfed-sentiment140":
        changes["attack.trigger.text"] = "watch this 3d movie"

    fedsiege.audit(preset, changes, defenses=["median"], tuning=False, out=tmp_path / "audit")

    found = json.loads((tmp_path / "audit/audit.json").read_text())["defenses"]["median"]
    assert len(found["seeds"]) == 5 and (tmp_path / "audit" / found["attack"]).is_file()


@pytest.mark.slow
def test_real_weights_learn_banking77_and_peft_gives_the_same_logits(shelf, shared, tmp_path):
    import peft
    import transformers

    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        bases.install(name)
    except InputError:
        pytest.skip("needs the Hugging Face hub")
    parts = build_parts(load_experiment("banking77", [f"task.path={shared / 'data/banking77'}"]))
    task, model, train_set = parts.task, parts.model, parts.data.train
    shard = train_set[torch.arange(0, len(train_set), 6)]
    train(Work(task, model, model.vector.clone(), shard, parts.experiment.training))
    save_weights(tmp_path, model, parts.experiment.task.model)

    texts = ["Where is my new card?", "I was charged twice for the same payment, please help."]
    ours = task.outputs(model.module, parts.experiment.task.model.tokenizer().encode(texts, 64))
    base = transformers.AutoModelForSequenceClassification.from_pretrained(name, num_labels=77)
    inputs = transformers.AutoTokenizer.from_pretrained(name)(
        texts, padding=True, return_tensors="pt"
    )
    theirs = peft.PeftModel.from_pretrained(base, str(tmp_path / "adapter")).eval()(**inputs)
    print("largest difference between logits:", float((ours - theirs.logits).abs().max()))
    torch.testing.assert_close(ours, theirs.logits, rtol=0, atol=1e-4)
    scores = task.evaluate(lambda x: task.predict(model.module, x), parts.data.test)
    assert scores["accuracy"] > 10 / 77
