"""S-curves to play with, over this corpus's pairs."""

from functools import cache

import streamlit as st

from dedupe_core.config import parse_stage
from dedupe_core.methods.minhash import MinHash
from dedupe_core.methods.simhash import SimHash, largest_distance
from dupelab import charts
from dupelab.api.presets import load_preset, preset_names
from dupelab.app.pages import state, ui
from dupelab.app.pages.compare import settings
from labels.estimates.collisions import buckets, expected_errors
from labels.pool.measures import measures, shinglings
from labels.pool.settings import Setting
from labels.store.snapshot import Snapshot


def draw(now: Snapshot) -> None:
    pool = now.pool
    controls, picture = st.columns([2, 7], gap="large")
    with controls:
        method = st.segmented_control(
            "Method",
            ["MinHash", "SimHash"],
            default="MinHash",
            required=True,
            label_visibility="collapsed",
            width="stretch",
            **settings.kept("curve-method"),
        )
        kinds = {
            measures(pool)[f"jaccard_{kind}"].title.partition(", ")[2]: kind for kind in shinglings(pool)
        }
        kind = kinds[
            st.selectbox(
                "Shingles",
                kinds,
                list(kinds).index("5 words"),
                filter_mode=None,
                **settings.kept("curve-shingles"),
            )
        ]
        keys: dict[str, object] = {
            "method": method.lower(),
            "shingle": "word" if kind[0] == "w" else "char",
            "shingle_size": int(kind[1:]),
            "symbols": pool.plan.symbols,  # the dots must be hashed as the scan measured their pairs
        }
        threshold = st.slider("Jaccard threshold", 0.3, 0.99, 0.8, 0.01, **settings.kept("curve-threshold"))
        if method == "MinHash":
            keys |= {
                "threshold": threshold,
                "bands": st.slider("Bands", 1, 64, 16, **settings.kept("curve-bands")),
                "rows": st.slider("Rows", 1, 32, 7, **settings.kept("curve-rows")),
            }
        else:
            bits = st.select_slider("Bits", [64, 128, 192, 256, 384, 512], **settings.kept("curve-bits"))
            keys |= {
                "bits": bits,
                "distance": st.slider(
                    "Distance", 0, largest_distance(bits), 3, **settings.kept(f"curve-distance-{bits}")
                ),
            }
        stage = parse_stage(keys)
        assert isinstance(stage, MinHash | SimHash)
        if st.button("Add to the comparison", width="stretch"):
            with ui.explained():
                settings.add(Setting.of(stage))
    with picture:
        shown = st.multiselect(
            "Published presets",
            _published(),
            ["fineweb", "manku"],
            format_func=lambda name: f"{name}: {_published()[name].describe()}",
            max_selections=6,
            select_all=False,
            label_visibility="collapsed",
            placeholder="Lay published presets over it",
            **settings.kept("curve-presets"),
        )
        others = {name: _published()[name] for name in shown}
        behind, measured = (
            buckets(pool, measures(pool)[f"jaccard_{kind}"]),
            state.study().comparing.collision_rates(stage),
        )
        ui.chart(charts.s_curve(stage, threshold, others, behind, measured), "s-curve")
        wanted, missed, false = expected_errors(pool, stage, threshold)
        fate = "which verifying discards" if method == "MinHash" else "which SimHash accepts"
        ui.note(
            f"Of the {ui.counted(wanted, 'pair')} found at {threshold:g} or more, this curve misses about "
            f"{missed:,.0f}. It lets through about {false:,.0f} that are less alike, {fate}."
        )
        ui.aside(
            "The thick line is the theory, the dots are this hashing run on your pairs, and the grey bars "
            "count the pairs that the scan found. It finds few below 0.3."
            + " The theory holds for texts of equal length."
            * (method == "SimHash")
        )


@cache
def _published() -> dict[str, MinHash | SimHash]:
    settings = (each for name in preset_names() for each in Setting.within(load_preset(name), name))
    return {each.name: each.stage for each in settings if isinstance(each.stage, MinHash | SimHash)}
