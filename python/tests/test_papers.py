"""Each entry of the gallery is small enough to run whole, and its claim is checked as docs/papers.md reports it."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import sgdlab

PAPERS = Path(__file__).parents[2] / "experiments/papers"


@pytest.fixture
def run(command, monkeypatch):
    monkeypatch.setattr("sys.argv", ["paper"])

    def study(name):
        if name.endswith(".toml"):
            command(f"run {PAPERS / name} --out out")
            assert list(Path("out").rglob("*.svg"))
            return sgdlab.load_study("out")
        made = runpy.run_path(str(PAPERS / name))
        assert list(Path("results").rglob("figure.svg"))
        return made.get("study") or made["studies"]

    return study


def column(study, key):
    """In the order of the entry's runs. What was never reached is infinite."""
    return [np.inf if cell[key] is None else cell[key] for cell in study.cells]


def seconds_per_update(study):
    runs = study.traces().values()
    return [np.mean([it["seconds"][-1] / it["updates"][-1] for it in own]) for own in runs]


def test_every_entry_is_short_and_on_the_page():
    page = (PAPERS.parents[1] / "docs/papers.md").read_text()
    for entry in (it for it in PAPERS.iterdir() if it.is_file()):
        assert len(entry.read_text().splitlines()) < 60 and entry.name in page, entry.name


def test_dutta(run):
    study = run("dutta.toml")
    wanted = [sum(1 / k for k in range(least, 9)) for least in (1, 5)] + [4 / 8, 1 / 8]
    assert seconds_per_update(study) == pytest.approx(wanted, rel=0.02)
    soon, floor = column(study, "seconds_to_target"), column(study, "tail_gap")
    assert soon[3] == min(soon) and floor[3] == max(floor)


def test_sharper_async(run):
    assert seconds_per_update(run("sharper-async.toml")) == pytest.approx([42.5, 15], rel=0.03)


def test_rennala(run):
    mini_batch, asgd, rennala = column(run("rennala.py"), "excess")
    assert rennala < asgd < mini_batch


def test_ringmaster(run):
    assert column(run("ringmaster.py"), "excess") == pytest.approx([0.016, 0.017, 9.5], rel=0.15)


def test_fedbuff(run):
    study = run("fedbuff.py")
    fedbuff, fedavg = column(study, "epochs_to_target")
    assert fedbuff < fedavg and study.cells[0]["staleness_mean"] == pytest.approx(100, rel=0.05)


def test_local_sgd(run):
    cells = run("local-sgd.toml").cells
    time = {(it["workers"], it["local-steps"]): it["seconds_to_target"] for it in cells}
    steps = sorted({steps for _, steps in time})
    assert max(steps, key=lambda h: time[16, h] / time[2, h]) == 1
    assert [min(steps, key=lambda h: time[k, h]) for k in (2, 16)] == [1024, 256]


def test_fednova(run):
    fedavg, fednova = run("fednova.py").cells
    assert fedavg["to_fedavg"] < 1e-10 < fedavg["to_fednova"]
    assert fednova["to_fednova"] < 1e-10 and fednova["distance"] < fedavg["distance"]


def test_scaffold(run):
    excess = column(run("scaffold.toml"), "excess")
    assert excess[0] < excess[2] / 10 < excess[4] / 100 and max(excess[1::2]) < 1e-7


def test_proxskip(run):
    proxskip, gd, local = column(run("proxskip.py"), "bytes_to_target")
    assert proxskip < gd / 50 and local == np.inf


def test_fedac(run):
    fedac, local, mini_batch = column(run("fedac.py"), "excess")
    assert fedac < local < mini_batch


def test_ef21(run):
    ef21, classic, gd = column(run("ef21.toml"), "bytes_to_target")
    assert ef21 < gd < classic == np.inf


def test_marina(run):
    marina, gd = column(run("marina.py"), "bytes_to_target")
    assert marina == pytest.approx(gd, rel=0.2)


def test_choco(run):
    study = run("choco.py")
    (choco, gossip), sent = column(study, "epochs_to_target"), column(study, "bytes_to_target")
    assert choco < 1.5 * gossip and sent[0] < sent[1] / 20


def test_hogwild(run):
    quick, slow = (column(study, "seconds_per_epoch") for study in run("hogwild.py").values())
    assert quick[0] / quick[1] == pytest.approx(1.9, rel=0.1) and quick[2] / quick[
        0
    ] == pytest.approx(5, rel=0.1)
    assert slow[2] == pytest.approx(slow[1], rel=0.1) and slow[0] / slow[2] == pytest.approx(
        8, rel=0.1
    )


def test_cyclades(run):
    gaps = column(run("cyclades.toml"), "tail_gap")
    assert gaps[1] == pytest.approx(gaps[3], abs=1e-8) and gaps[3] < 1e-6 and gaps[5] == np.inf


def test_asaga(run):
    gaps = column(run("asaga.toml"), "tail_gap")
    assert min(gaps[:2]) > 1e-3 and max(gaps[2:]) < 1e-8


def test_decentralized(run):
    exact, noisy = (column(study, "excess") for study in run("decentralized.py").values())
    assert exact[0] > 100 * exact[1] > 1e4 * exact[2] and max(noisy) < 1.5 * min(noisy)
