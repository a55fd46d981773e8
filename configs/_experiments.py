"""The tables of `slotjax experiment NAME`. A paper's method and its direct baseline have five seeds."""

from collections.abc import Sequence

from slotjax.experiments.definition import Claim, Experiment, Row, Table

FIVE, THREE = range(5), range(3)

# Shin, Yoo and Lee 2018. Their Table 1 gives the mean, the deviation and the best.
A, B, C, D = "(a) SF", "(b) SF+BEC", "(c) SF+DSG", "(d) SF+BEC+DSG"
D_BEATS_A = Claim("(d) beats (a)", D, A)
ATIS = Table(
    "ATIS",
    [
        Row(A, "atis_delex:a", FIVE, {"test.f1": (95.65, 0.11, 95.82)}),
        Row(B, "atis_delex:b", THREE, {"test.f1": (95.72, 0.07, 95.86)}),
        Row(C, "atis_delex:c", THREE, {"test.f1": (95.76, 0.11, 95.96)}),
        Row(D, "atis_delex:d", FIVE, {"test.f1": (95.92, 0.09, 96.08)}),
    ],
    baseline=A,
    measures=["valid.f1", "test.f1"],
    claims=[Claim("(d) beats (c)", D, C), Claim("(c) beats (b)", C, B), Claim("(b) beats (a)", B, A), D_BEATS_A],
)
LARGE = Table(
    "LARGE",
    [Row(A, "large_delex:a", FIVE, {"test.f1": 75.90}), Row(D, "large_delex:d", FIVE, {"test.f1": 76.21})],
    baseline=A,
    measures=["valid.f1", "test.f1"],
    claims=[D_BEATS_A],
)

# Yan et al. 2020. A line of their Table 3: the row's name, its variant, and these measures on Snips, then on MR.
TABLE_3 = ("valid.f1", "valid.f1_ov", "test.f1", "test.f1_ov")
SOFTMAX, CRF, NOISE, NOISE_CW, FGV = "Softmax", "CRF", "Random noise", "Random noise, cw", "FGV"
Line = tuple[str, str, Sequence[float | None], Sequence[float | None]]
BILSTM: list[Line] = [
    (SOFTMAX, "baselines:softmax", (91.63, 78.91, 88.99, 71.78), (73.67, 71.44, 72.07, 70.39)),
    (CRF, "baselines:crf", (93.37, 83.55, 92.28, 79.71), (76.51, 75.63, 75.78, 75.45)),
    (NOISE, "baselines:noise", (92.94, 81.92, 92.46, 82.35), (76.43, 75.61, 75.81, 75.51)),
    (NOISE_CW, "baselines:noise_cw", (93.52, 82.06, 92.89, 82.58), (76.51, 75.78, 75.92, 75.60)),
    ("Greedy delex", "baselines:greedy_delex", (None, None, 92.56), ()),
    ("Iterative delex", "baselines:iterative_delex", (None, None, 93.24), ()),
    (FGV, "adv", (94.33, 85.57, 94.55, 86.09), (78.94, 77.89, 77.96, 77.48)),
]
BERT: list[Line] = [
    (SOFTMAX, "bert:softmax", (94.61, 84.09, 93.31, 79.77), (76.80, 75.35, 76.07, 75.40)),
    (CRF, "bert:crf", (95.93, 88.05, 94.70, 84.99), (79.66, 79.43, 79.39, 79.55)),
    (NOISE, "bert:noise", (95.99, 88.05, 95.63, 87.32), (79.67, 79.39, 79.59, 79.68)),
    (NOISE_CW, "bert:noise_cw", (95.90, 87.92, 95.57, 87.18), (79.59, 78.84, 79.49, 79.56)),
    (FGV, "bert:adv", (95.88, 88.24, 95.87, 88.06), (81.54, 80.97, 81.61, 81.78)),
]
BEATS = [
    Claim("FGV beats the CRF without it", FGV, CRF, "test.f1_ov"),
    Claim("FGV beats random noise", FGV, NOISE, "test.f1_ov"),
    Claim("FGV beats random noise with a context window", FGV, NOISE_CW, "test.f1_ov"),
]
# The paper claims this of Snips only.
CLOSES_GAP = [
    Claim(f"FGV narrows the gap between validation and test F1-ov, against {other}", FGV, other, "drop.f1_ov")
    for other in (SOFTMAX, CRF)
]


def table_3(lines: list[Line]) -> list[Table]:
    def rows(dataset: str, column: int) -> list[Row]:
        return [
            Row(
                name,
                f"{dataset}_{variant}",
                FIVE if name in (CRF, FGV) else THREE,
                {measure: figure for measure, figure in zip(TABLE_3, figures[column], strict=False) if figure},
            )
            for name, variant, *figures in lines
        ]

    return [
        Table("Snips", rows("snips", 0), CRF, TABLE_3, BEATS + CLOSES_GAP),
        Table("MIT Restaurant", rows("mit_restaurant", 1), CRF, TABLE_3, BEATS),
    ]


TABLE_4 = Table(
    "Snips",
    [
        Row(SOFTMAX, "snips_baselines:softmax", THREE, {"test.f1": 88.99, "test.f1_ov": 71.78, "test.f1_normal": 94.5}),
        Row(CRF, "snips_baselines:crf", FIVE, {"test.f1": 92.28, "test.f1_ov": 79.71}),
        Row(NOISE, "snips_baselines:noise", THREE, {"test.f1": 92.46, "test.f1_ov": 82.35, "test.f1_normal": 95.51}),
        Row(FGV, "snips_adv", FIVE, {"test.f1": 94.55, "test.f1_ov": 86.09, "test.f1_normal": 97.10}),
    ],
    baseline=CRF,
    measures=["test.f1", "test.f1_ov", "test.f1_normal"],
    claims=[
        Claim(f"FGV does not harm normal slots, against {other}", FGV, other, "test.f1_normal", no_worse=True)
        for other in (SOFTMAX, CRF)
    ],
)
TABLE_5 = Table(
    "Snips",
    [
        Row(FGV, "snips_adv", FIVE, {"test.f1_ov": 86.09}),
        Row("All slots", "snips_ablations:all_slots", THREE, {"test.f1_ov": 84.44}),
        Row("Encoder space", "snips_ablations:encoder_space", THREE, {"test.f1_ov": 82.86}),
        Row("Epsilon 1.0", "snips_ablations:epsilon_1.0", THREE, {"test.f1_ov": 84.44}),
        Row("Epsilon 3.0", "snips_ablations:epsilon_3.0", THREE, {"test.f1_ov": 82.05}),
        Row("Alpha 0.4", "snips_ablations:alpha_0.4", THREE, {"test.f1_ov": 85.20}),
        Row("Alpha 0.6", "snips_ablations:alpha_0.6", THREE, {"test.f1_ov": 85.34}),
    ],
    baseline=FGV,
    measures=["test.f1_ov"],
    claims=[
        Claim("Perturbing open-vocabulary slots beats perturbing all slots", FGV, "All slots", "test.f1_ov"),
        Claim("The embedding space beats the encoder space", FGV, "Encoder space", "test.f1_ov"),
    ],
)

STATISTICS = ("vocabulary", "unseen test words, %", "slots", "open-vocabulary slots")
STATISTICS_AND_SIZES = (*STATISTICS, "train sentences", "valid sentences", "test sentences")
TABLE_1 = {
    "snips": dict(zip(STATISTICS_AND_SIZES, (11_241, 5.95, 39, 9, 13_084, 700, 700), strict=True)),
    "mit_restaurant": dict(zip(STATISTICS_AND_SIZES, (3_804, 2.76, 8, 4, 6_894, 766, 1_521), strict=True)),
}


def recipes(title: str, dataset: str, plain: float, pretrained: float | None, intents: bool = False) -> Table:
    """`plain` and `pretrained` are the best published scores."""
    data: dict[str, str | bool] = {"data.name": dataset}
    rows = [Row("best", "best", THREE if dataset == "large" else FIVE, {"test.f1": plain}, data)]
    if intents:
        rows.append(Row("best, no intents", "best", FIVE, overrides=data | {"model.intents": False}))
    if pretrained:
        rows.append(Row("pretrained", "pretrained", THREE, overrides=data))
        rows.append(Row("pretrained:large", "pretrained:large", [0], {"test.f1": pretrained}, data))
    return Table(title, rows, "best", ["valid.f1", "test.f1", *["test.f1_ov"] * (dataset == "snips")])


RECIPES = [
    recipes("Snips", "snips", 94.6, 97.24, intents=True),
    recipes("MIT Restaurant", "mit_restaurant", 77.96, 81.65),
    recipes("ATIS", "atis", 95.92, 96.32, intents=True),
    recipes("LARGE", "large", 78.49, None),
]

# Each row takes one thing out of the default recipe.
WITHOUT: dict[str, dict[str, str | float]] = {
    "FGV": {"objective.name": "plain"},
    "value swapping": {"train.value_swap": 0},
    "affixes": {"words.affix_width": 0},
    "word dropout": {"words.dropout": 0},
    "the margin": {"model.margin": 0},
    "constraints in training": {"model.constrain_training": False},
    "Muon": {"train.optimizer": "adam"},
    "weight decay": {"train.weight_decay": 0},
    "faster transitions": {"train.transition_speed": 1},
    "the span floor": {"train.span_floor": 0},
}
NO_INTENTS: dict[str, dict[str, str | float]] = {"intents": {"model.intents": False}}


def ingredients(title: str, dataset: str, without: dict[str, dict[str, str | float]], sample: int = 0) -> Table:
    data = {"data.name": dataset} | ({"data.sample": str(sample)} if sample else {})
    rows = [Row(f"Without {name}", "default", THREE, overrides=data | changes) for name, changes in without.items()]
    return Table(title, [Row("default", "default", FIVE, overrides=data), *rows], "default", ["valid.f1"])


INGREDIENTS = [
    ingredients("Snips", "snips", WITHOUT | NO_INTENTS),
    ingredients("MIT Restaurant", "mit_restaurant", WITHOUT),
    ingredients("Snips, 500 sentences", "snips", WITHOUT | NO_INTENTS, 500),
]

EXPERIMENTS = [
    Experiment("delex_table1", "Shin et al. 2018, Table 1: the four variants on ATIS", [ATIS]),
    Experiment(
        "delex_large",
        "Shin et al. 2018, Section 4.3: LARGE",
        [LARGE],
        "The paper does not say whether its figures are means. It cites 74.41 and 78.49 for two earlier models.",
    ),
    Experiment(
        "adversarial_table1",
        "Yan et al. 2020, Table 1: the datasets",
        note="Our vocabulary is the distinct training words as written. The published one results on Snips if all "
        "numbers count as one word. On MIT Restaurant, both published word figures result if validation words count.",
        datasets=TABLE_1,
    ),
    Experiment(
        "adversarial_table3",
        "Yan et al. 2020, Table 3: the BiLSTM rows",
        table_3(BILSTM),
        "The paper takes its two delex figures from Ray et al. 2019. Our delex rows are a reconstruction.",
    ),
    Experiment("adversarial_table3_bert", "Yan et al. 2020, Table 3: the BERT rows", table_3(BERT)),
    Experiment(
        "adversarial_table4",
        "Yan et al. 2020, Table 4: open-vocabulary and normal slots",
        [TABLE_4],
        "The CRF row is FGV's direct baseline. The paper has it only in Table 3.",
    ),
    Experiment(
        "adversarial_table5",
        "Yan et al. 2020, Table 5: ablations",
        [TABLE_5],
        "FGV perturbs the embeddings of open-vocabulary slots, with epsilon 1.5 and alpha 0.5.",
    ),
    Experiment(
        "recipes",
        "The most accurate recipes, beside the best published scores",
        RECIPES,
        "Published without pretraining: Stack-Propagation as run by OpenSLU (Snips), Yan et al. 2020 (MIT Restaurant), "
        "Shin et al. 2018 (ATIS), and Zhai et al. as quoted by Shin et al. (LARGE). With pretraining: JointBERT's best "
        "runs (Snips, ATIS), and RoBERTa-large (MIT Restaurant).",
    ),
    Experiment("ingredients", "The default recipe without each of its parts, on validation data", INGREDIENTS),
]
