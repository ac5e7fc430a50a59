import multiprocessing

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage

from edgenir_devices.errors import InputError
from edgenir_models.networks.architectures import ARCHITECTURES
from edgenir_models.networks.search import suggest
from edgenir_models.training import train
from tests.helpers import mixtures, write_table

DATA = mixtures(24)


def searched(trials, storage=None, method="dnn", data=DATA, **options):
    options |= {"epochs": 1, "steps": "snv", "precision": "float32"}
    storage = storage and str(storage)
    model = train(data, "fat", method=method, trials=trials, storage=storage, **options)
    return model.manifest.origin


def finished_trials(storage):
    (name,) = optuna.get_all_study_names(storage)
    study = optuna.load_study(study_name=name, storage=storage)
    return study.get_trials(states=[optuna.trial.TrialState.COMPLETE])


def test_the_multi_block_space_is_the_published_one_and_shapes_the_network():
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
    sizes = suggest(trial, "multi-block")
    assert trial.distributions == {
        "rate": FloatDistribution(1e-4, 1e-2, log=True),
        "blocks": CategoricalDistribution((2, 4, 8)),
        "first_filters": IntDistribution(16, 64),
        "first_kernel": CategoricalDistribution((3, 5, 7)),
        "second_filters": IntDistribution(16, 64),
        "second_kernel": CategoricalDistribution((3, 5, 7)),
        "width": IntDistribution(8, 32),
        "dropout": FloatDistribution(0.1, 0.5),
    }
    del sizes["rate"]
    network = ARCHITECTURES["multi-block"].build((257,), 1, **sizes)
    first = (sizes["first_kernel"], 1, sizes["first_filters"])
    assert [weights.shape for weights in network.weights].count(first) == sizes["blocks"]


def test_an_interrupted_search_resumes_with_the_trials_that_are_left():
    begun = []

    def interrupt_the_third(task, done, total):
        if task == "Searching":
            begun.append(done)
            if len(begun) == 3:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        searched(3, progress=interrupt_the_third)
    origin = searched(3, progress=interrupt_the_third)
    assert (begun, origin["trials"]) == ([0, 1, 2, 2], 3)


def test_other_data_share_a_database_but_no_trials(tmp_path):
    url = f"sqlite:///{tmp_path / 'trials.db'}"
    for seed in (0, 1):
        assert searched(50, url, data=mixtures(24, seed), budget=0.5)["trials"] < 50
    assert len(optuna.get_all_study_names(url)) == 2


def work(storage, both_searching):
    waits = [both_searching.wait]

    def wait_in_the_first_trial(task, done, total):
        if task == "Searching" and waits:
            waits.pop()(timeout=300)

    assert searched(4, storage, progress=wait_in_the_first_trial)["trials"] == 4


def test_two_workers_share_one_search(tmp_path):
    context, journal = multiprocessing.get_context("spawn"), tmp_path / "trials.log"
    barrier = context.Barrier(2)
    workers = [context.Process(target=work, args=(journal, barrier), daemon=True) for _ in "ab"]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0]
    trials = finished_trials(JournalStorage(JournalFileBackend(str(journal))))
    assert len({trial.params["rate"] for trial in trials}) == len(trials) in (4, 5)
    best = min(trials[:4], key=lambda trial: trial.value)
    assert searched(4, journal)["chosen"] == best.params


def test_a_file_that_is_no_storage_is_refused_and_left_whole(tmp_path):
    table = write_table(tmp_path / "data.csv", DATA)
    (note := tmp_path / "note.txt").write_text("one line")
    for path in (table, note):
        content = path.read_bytes()
        with pytest.raises(InputError, match="--storage"):
            searched(1, path)
        assert path.read_bytes() == content


def test_a_refused_address_does_not_show_its_password():
    with pytest.raises(InputError, match="driver") as refusal:
        searched(1, "nosuchdatabase://anna:secret@127.0.0.1/trials")
    assert "secret" not in str(refusal.value)
