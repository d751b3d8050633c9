"""The real Trainer and SegFormer with small random networks, on synthetic data."""

import pytest
import torch
import transformers
from sklearn import metrics
from transformers import Trainer, TrainingArguments

import evalkit
from commands import manual_example

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("ignore:evalkit")]
NAMES = {0: "ok", 1: "scratch", 2: "crack"}
GENERATOR = torch.Generator().manual_seed(0)
TOKENS = torch.randint(1, 30, (22, 9), generator=GENERATOR)
TAGS = torch.randint(3, (22, 9), generator=GENERATOR)
MODES = [{}, {"batch_eval_metrics": True}, {"eval_do_concat_batches": False}]


def bert(kind, names=NAMES, **more):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "vocab_size": 30}
    config = transformers.BertConfig(
        num_hidden_layers=1, id2label=names, initializer_range=1.0, **sizes, **more
    )
    return kind(config).eval()


def arguments(**mode):
    return TrainingArguments("out", per_device_eval_batch_size=4, use_cpu=True, **mode)


@pytest.mark.parametrize("mode", MODES)
def test_the_manuals_trainer(mode):
    model = bert(transformers.BertForSequenceClassification, output_hidden_states=True)
    labels, logits = TAGS[:, 0], model(TOKENS).logits.detach()
    dataset = [{"input_ids": x, "labels": y} for x, y in zip(TOKENS, labels, strict=True)]
    given = {"model": model, "arguments": arguments(**mode), "dataset": dataset}
    example = manual_example("frameworks.md", "TrainerMetrics", **given)
    due = pytest.approx(metrics.f1_score(labels, logits.argmax(1), average="macro"))
    values = example["values"]
    assert values["eval_macro_f1"] == example["report"]["macro_f1"] == due
    loss = metrics.log_loss(labels, logits.double().softmax(1))
    assert values["eval_log_loss"] == pytest.approx(loss, abs=1e-5)
    assert example["metrics"].report["support/crack"] == labels.eq(2).sum()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("preprocess", [None, lambda logits, _: logits.argmax(-1)])
def test_tokens_in_batches_of_several_lengths(mode, preprocess):
    model, dataset = bert(transformers.BertForTokenClassification), []
    for n, (tokens, tags) in enumerate(zip(TOKENS, TAGS.clone(), strict=True)):
        tags[0], length = -100, 4 + n // 4
        dataset.append({"input_ids": tokens[:length], "labels": tags[:length]})
    true = torch.cat([row["labels"][1:] for row in dataset])
    predicted = torch.cat([model(row["input_ids"][None]).logits[0, 1:] for row in dataset])
    trainer = Trainer(
        model,
        arguments(**mode),
        compute_metrics=evalkit.TrainerMetrics(),
        preprocess_logits_for_metrics=preprocess,
    )
    due = pytest.approx(metrics.f1_score(true, predicted.argmax(1), average="macro"))
    output = trainer.predict(dataset)
    assert trainer.evaluate(dataset)["eval_macro_f1"] == evalkit.classify(output)["macro_f1"] == due


def test_question_answering_is_refused():
    dataset = [{"input_ids": x, "start_positions": 1, "end_positions": 2} for x in TOKENS]
    model = bert(transformers.BertForQuestionAnswering, {0: "start", 1: "end"})
    output = Trainer(model, arguments()).predict(dataset)
    with pytest.raises(evalkit.InputError, match="question answering"):
        evalkit.classify(output)


def test_segformer_equals_its_own_post_processing():
    torch.manual_seed(0)
    config = transformers.SegformerConfig(num_labels=3, depths=[1] * 4, initializer_range=0.2)
    model = transformers.SegformerForSemanticSegmentation(config).eval()
    images, maps = torch.randn(3, 3, 64, 96), torch.randint(3, (3, 64, 96))
    maps[:, :5] = 255
    processor = transformers.SegformerImageProcessor()
    predicted = processor.post_process_semantic_segmentation(model(images), [(64, 96)] * 3)
    kept = maps != 255
    due = metrics.jaccard_score(maps[kept], torch.stack(predicted)[kept], average="macro")
    for batch in ((images, maps), {"pixel_values": images, "labels": maps}):
        assert evalkit.evaluate_segmenter(model, [batch])["miou"] == pytest.approx(due)
