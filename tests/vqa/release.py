"""A made-up folder in the layout of the VQAR release."""

import json
import pickle

import numpy as np

INFO = {
    "name": {"num": 3, "idx": {"giraffe": 0, "tree": 1, "deer": 2}, "freq": {"giraffe": 9, "tree": 5, "deer": 1}},
    "attr": {"num": 2, "idx": {"tall": 0, "wood": 1, "wooden": 1}, "alias": {"wood": "wooden"}},
    "rel": {"num": 2, "idx": {"left": 0, "to the left of": 0, "near": 1}, "alias": {"to the left of": "left"}},
}
# Each keeps the giraffe, object 11, as the only answer.
STEPS = [
    ("Hypernym_Find", "herbivore"),
    ("Relate", "near"),
    ("Relate_Reverse", "near"),
    ("KG_Find", ["BLANK", "has", "long neck"]),
    ("Find_Attr", "tall"),
]


def task(image_id, length):
    steps = [STEPS[0], STEPS[3]][: length - 1] if length < 4 else STEPS[: length - 1]
    clauses = [{"clause_id": "0", "function": "Initial", "input_clause_id": None}] + [
        {"clause_id": str(at + 1), "function": function, "input_clause_id": str(at), "text_input": text}
        for at, (function, text) in enumerate(steps)
    ]
    objects = [12, 11, 13]
    noise = np.random.default_rng(image_id).normal(0, 0.1, (3, 8))
    return {
        "image_id": image_id,
        "url": "",
        "object_ids": objects,
        "object_feature": list((np.eye(3, 8) + noise).astype(np.float32)),
        "scene_graph": {
            "names": {11: 0, 12: 1, 13: -1},
            "attributes": {11: [0], 12: [1, -1], 13: []},
            "relations": {11: {12: 1, 13: -1}},
            "bboxes": {11: [0.5, 0.25, 0.25, 0.5], 12: [0.0, 0.0, 0.5, 1.0], 13: [np.float64(0.75), 0.0, 0.25, 0.25]},
        },
        "question": {
            "question_id": f"{image_id}_{length}",
            "image_id": image_id,
            "clauses": clauses,
            "input": objects,
            "output": [11],
        },
    }


def write(folder):
    (folder / "knowledge_base").mkdir(parents=True)
    (folder / "gqa_info.json").write_text(json.dumps(INFO))
    (folder / "knowledge_base" / "is_a.facts").write_text("giraffe\therbivore\ndeer\therbivore\n")
    (folder / "knowledge_base" / "in_oa_rel.facts").write_text("has\tgiraffe\tlong neck\ncan be\t\tdiced\n")
    lists = {
        "train_tasks_c2_10000": [task(image_id, 2) for image_id in range(8)],
        "val_tasks": [task(20, 2), task(21, 3)],
        **{f"test_tasks_c{length}_1000": [task(30, length), task(31, length)] for length in range(2, 7)},
    }
    (folder / "dataset" / "task_list").mkdir(parents=True)
    for name, tasks in lists.items():
        (folder / "dataset" / "task_list" / f"{name}.pkl").write_bytes(pickle.dumps(tasks))
    return folder
